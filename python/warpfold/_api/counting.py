"""Counts and weighted counts in bins."""

from __future__ import annotations

import os
import sys
from typing import Any

import numpy as np

from .._arrays.array import HOST
from .._arrays.libraries import check_labels
from .._arrays.recording import breaks_graph
from .._arrays.times import NAT, times_of
from .._arrays.types import BOOL, BY_NAME, FLOAT64, INT64, Scalar, describe, whole_number
from .._core.call import Algorithm, Call, Execution, Output, copy_beside, first_array
from .._core.folds import Fold
from .._core.named import number_type
from .._core.views import Node, as_indices, mapped, node_of, zipped
from .._tracing.elementary import where
from .numpy_shaped import sum as total_of

_BYTES_FOR_A_BIN = 32  # Its total, its edge, and what sorting the items into it takes.


def _checked_bins(name: str, count: int) -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if count * _BYTES_FOR_A_BIN > memory:
        raise ValueError(
            f"warpfold: {name} would have {count} bins, which is too many for this machine's {memory >> 30} GiB of "
            "memory; for a few values that lie far apart, use wf.group_by"
        )
    return count


def _weights_for(name: str, items: Node, weights: Any) -> Node | None:
    if weights is None:
        return None
    node = node_of(weights, None)
    if node.shape != items.shape:
        raise ValueError(f"warpfold: {name}'s weights have the shape {node.shape}, but its items have {items.shape}")
    check_labels(items.labels() + node.labels())
    return node


def _ends(name: str, node: Node) -> np.ndarray[Any, Any]:
    """The least and the greatest item, or nothing if none is present. On a GPU this waits."""
    scalar = number_type(name, node).computed
    call = Call(Algorithm.REDUCE, [node], [Fold("minmax", scalar)])
    run = Execution(call, [Output(scalar, ()), Output(scalar, ())])
    run.refuse_capture(f"the bins of {name} depend on the data")
    ends = np.array([run.read(each, scalar) for each in run.launch()])
    return ends[:0] if ends[0] > ends[1] else ends


def _totals(index: Node, weights: Node | None, count: int, scalar: Scalar) -> Any:
    """Of each bin, in the order of its items."""
    fold = Fold("count") if weights is None else Fold("sum", scalar.computed)
    views = [weights or index, index]
    call = Call(Algorithm.REDUCE_BY_INDEX, views, [fold], check=False, groups=count, borrows_scratch=True)
    return Execution(call, [Output(scalar, (count,))]).plain_result()


@breaks_graph
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """How often each integer from 0 up occurs in `x`, or the float64 sum of its `weights`, in the fixed order.

    Nulls are left out. On a GPU it waits, to learn the number of bins.
    """
    index = as_indices(x, None)
    if not isinstance(index.item, Scalar) or index.item.kind not in "biu":
        raise TypeError(f"warpfold: bincount takes integers, not {describe(index.item)}")
    if len(index.shape) != 1:
        raise ValueError(f"warpfold: bincount takes an array of one axis, not the shape {index.shape}")
    if (least := whole_number(minlength, "minlength")) < 0:
        raise ValueError(f"warpfold: minlength is {minlength}, but must not be negative")
    index = mapped(index, lambda flag: flag, INT64) if index.item is BOOL else index
    masses = _weights_for("bincount", index, weights)
    ends = _ends("bincount", index).tolist()
    if ends and ends[0] < 0:
        raise ValueError(f"warpfold: bincount takes no negative items, but one is {ends[0]}")
    count = _checked_bins("bincount", max(ends[1] + 1 if ends else 0, least))
    return _totals(index, masses, count, INT64 if masses is None else FLOAT64)


def _copied(node: Node, scalar: Scalar) -> Any:
    """As an array. An absent item is NaN, or 0."""
    call = Call(Algorithm.REDUCE, [node], [Fold("first", scalar)], axes=())
    return Execution(call, [Output(scalar, node.shape)]).plain_result()


def _edges(items: Node, bins: Any, limits: Any) -> np.ndarray[Any, Any]:
    """NumPy finds them, from as few of the items as will do."""
    scalar = number_type("histogram", items)
    dtype = scalar.computed.dtype if scalar.name == "bfloat16" else scalar.dtype
    sample: Any = np.empty(0, dtype)
    if isinstance(bins, str):
        if (like := first_array(items)) and like.device != HOST:
            raise ValueError(f"warpfold: bins={bins!r} needs the items on the host; pass a number of bins, or edges")
        sample = np.from_dlpack(_copied(items, scalar.computed)).astype(dtype)
        sample = sample[np.from_dlpack(_copied(mapped(items, lambda _: True), BOOL))]
    elif np.ndim(bins) == 0:
        _checked_bins("histogram", whole_number(bins, "the number of bins"))
        sample = _ends("histogram", items).astype(dtype) if limits is None else sample
    elif np.isnan(np.asarray(bins, "f8")).any():
        raise ValueError("warpfold: histogram: an edge is NaN")
    try:
        return np.histogram_bin_edges(sample, bins, limits)
    except MemoryError:
        raise ValueError(
            f"warpfold: bins={bins!r} gives too many bins for this machine's memory; pass a number"
        ) from None
    except ValueError as error:
        raise ValueError(f"warpfold: histogram: {error}") from None


def _edge_formula(edges: np.ndarray[Any, Any], limits: Any) -> tuple[Any, Any] | None:
    """A start and a step from which NumPy's own arithmetic gives each edge but the last, if there are such."""
    count = len(edges) - 1
    for low, high in (np.array(edges[[0, -1]] if limits is None else limits, "f8"), edges[[0, -1]]):
        step = (high - low) / count
        if count < 2**24 and np.array_equal(
            (np.arange(count, dtype=low.dtype) * step + low).astype(edges.dtype), edges[:-1]
        ):
            return low, step
    return None


def _even_bins(items: Node, edges: np.ndarray[Any, Any], start: Any, step: Any) -> Node:
    """Arithmetic finds the bin to within one, and that bin's own edges then decide."""
    last, low, high = len(edges) - 2, edges[0], edges[-1]

    def bin_of(x: Any) -> Any:
        near = np.minimum(np.floor((x.astype("f8") - float(start)) / float(step)), last).astype(start.dtype)
        begin, end = ((k * step + start).astype(edges.dtype) for k in (near, near + 1))
        exact = where(x < begin, near - 1, where((x >= end) & (near < last), near + 1, near))
        return where((x >= low) & (x <= high), exact, -1).astype("i4")

    return mapped(items, bin_of)


def _any_bins(items: Node, edges: np.ndarray[Any, Any]) -> Node:
    """The items' own library searches the edges."""
    values = _copied(items, number_type("histogram", items))
    library = sys.modules["jax.numpy" if hasattr(values, "at") else type(values).__module__.partition(".")[0]]
    if not hasattr(library, "searchsorted"):
        raise TypeError("warpfold: a histogram with given edges needs an array of NumPy, PyTorch, CuPy or JAX")
    above = library.searchsorted(copy_beside(edges, first_array(items)), values, side="right")
    last, high = len(edges) - 2, edges[-1]
    return mapped(
        zipped(items, node_of(above, None)), lambda x, k: where(x == high, last, where(k > last + 1, -1, k - 1))
    )


@breaks_graph
def histogram(a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None) -> Any:
    """The number of items in each bin, or the sum of their `weights` in the fixed order; and the bins' edges.

    `bins` is their number, their edges, or the name of one of NumPy's rules. The edges, and the bin of an item that
    lies on one, are NumPy's. Nulls are left out. On a GPU it waits.
    """
    if times := times_of(a):
        if times_of(bins) is None or density:
            raise TypeError(
                "warpfold: a histogram of dates or durations takes edges of that kind as bins, and no density"
            )
        ticks = [times.tick_of(edge, "an edge") for edge in bins]
        if NAT in ticks:
            raise ValueError("warpfold: histogram: an edge is NaT")
        return histogram(np.ma.array(times.ticks, mask=times.nulls), ticks, weights=weights)[0], bins
    items = node_of(a, None)
    masses = _weights_for("histogram", items, weights)
    if (scalar := number_type("histogram", items)).kind == "c":
        raise TypeError("warpfold: histogram takes real numbers, not complex ones")
    if isinstance(bins, str) and masses is not None:
        raise TypeError(f"warpfold: bins={bins!r} takes no weights; pass a number of bins, or edges")
    items = mapped(items, lambda flag: flag, BY_NAME["uint8"]) if scalar is BOOL else items
    bins = bins.tolist() if hasattr(bins, "device") and not isinstance(bins, np.ndarray | np.generic) else bins
    edges = _edges(items, bins, range)
    if len(edges) < 2:
        raise ValueError("warpfold: a histogram needs at least two edges")

    like = first_array(items)
    is_even = np.ndim(bins) == 0
    common = BY_NAME[np.result_type(edges.dtype, *([] if is_even else [scalar.computed.dtype])).name].computed
    flat = mapped(items.flat_part(0, items.size), lambda x: x, common)
    own = edges.astype(common.dtype)
    formula = _edge_formula(own, range) if is_even else None
    index = _even_bins(flat, own, *formula) if formula else _any_bins(flat, own)
    kind = INT64 if masses is None else number_type("histogram", masses)
    counts = _totals(index, masses and masses.flat_part(0, masses.size), len(edges) - 1, kind)
    if density:
        counts = counts / copy_beside(np.diff(edges).astype("f8"), like) / total_of(counts)
    return counts, copy_beside(edges, like)
