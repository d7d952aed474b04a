"""Reductions of Dask arrays, on Dask's own scheduler and tree, with the bits of `wf.reduce` for any chunking."""

from __future__ import annotations

import copy
import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays.array import Shape
from ._arrays.libraries import check_labels, dask_array, labels_of
from ._arrays.types import elements, flattened
from ._core.call import Algorithm
from ._core.partial import Partial
from ._core.recipe import Recipe
from ._core.request import Axis, Request, arrays_in, axes_of, masked_by
from ._core.views import Node, node_of, zipped

__all__ = ["reduce"]


def refuse_options(out: Any, stream: Any) -> None:
    if out is not None or stream is not None:
        raise TypeError("warpfold: the result of a Dask array is lazy, so it takes no out and no stream")


def _with_nulls_masked(given: Any) -> Any:
    if isinstance(given, np.ndarray) or not (node := node_of(given, None)).has_mask:
        return np.asanyarray(given)
    request = Request(Algorithm.REDUCE, [node], (lambda a, _: a, "count"), None, None, (0, 0), None, axes=())
    values, counts = request.pending(node.shape, None).run()
    return np.ma.array(np.asarray(values), mask=np.asarray(counts) == 0)


def as_arrays(given: Sequence[Any], where: Any = None) -> tuple[Any, ...]:
    """Converts arrays of other kinds to Dask's, with their nulls as masks. All labels, `where`'s too, must agree."""
    da = importlib.import_module("dask.array")
    check_labels(list(map(labels_of, (*given, where))))
    return tuple(
        da.from_array(_with_nulls_masked(each), asarray=False) if (own := dask_array(each)) is None else own
        for each in given
    )


def holds_nulls(arrays: Sequence[Any]) -> bool:
    return any(isinstance(each._meta, np.ma.MaskedArray) for each in arrays)


def _zip_of(*blocks: Any) -> Node:
    nodes = [node_of(block, None) for block in blocks]
    return nodes[0] if len(nodes) == 1 else zipped(*nodes)


def _fold_block(
    *blocks: Any,
    items_of: Callable[..., Node],
    has_where: bool,
    recipe: Recipe,
    along: int | None,
    starts: Sequence[int],
    block_id: Shape,
) -> Partial:
    partial = Partial._of(recipe, None if along is None else starts[block_id[along]], along)
    partial._add(masked_by(items_of(*blocks[:-1]), blocks[-1], None) if has_where else items_of(*blocks), None, True)
    partial._set_nulls(partial._sums_to_null)  # The results are NumPy's, whether or not the partial is pickled.
    return partial


def _merged(partials: Any, **_: object) -> Partial:
    """Merges partials, which Dask nests in lists, in order. Dask may run a task again, so no input is changed."""
    given: list[Partial] = flattened(partials)
    return functools.reduce(Partial.merge, given[1:], copy.copy(given[0]))


def _finished(partials: Any, *, init: Any, empty: Any, **_: object) -> Any:
    return arrays_in(_merged(partials).result(init, empty=empty))


def _part(results: list[Any], *, number: int, dtype: Any) -> Any:
    """Picks one part of the results. NumPy's masked constant is always a float, so it is remade with `dtype`."""
    return np.ma.array(np.zeros((), dtype), mask=True) if results[number] is np.ma.masked else results[number]


def _assembled(recipe: Recipe, arrays: Sequence[Any]) -> Any:
    return recipe.states().assembled(arrays)


def _as_lines(array: Any, axes: Shape) -> Any:
    """Moves the reduced axes to the end and merges them into one, so that each chunk holds a range of the order."""
    da = importlib.import_module("dask.array")
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    shape = (*(array.shape[axis] for axis in kept), math.prod(array.shape[axis] for axis in axes))
    if array.size == 0:  # Dask cannot reshape an empty array, nor one with empty chunks.
        return da.from_array(np.empty_like(array._meta, shape=shape), asarray=False)
    array = array.rechunk(tuple(tuple(filter(None, sizes)) for sizes in array.chunks))
    return array.transpose([*kept, *sorted(axes)]).reshape(shape) if axes else array[..., None]


def _with_mask(arrays: Sequence[Any], where: Any) -> list[Any]:
    """The arrays broadcast together, and then the mask, if there is one."""
    da = importlib.import_module("dask.array")
    shapes = [each.shape for each in arrays]
    if where is not None and where is not True:
        arrays = [*arrays, *as_arrays([where])]
    if len(arrays) == 1:
        return list(arrays)
    shape = np.broadcast_shapes(*shapes)
    if any(each.shape != shape and holds_nulls([each]) for each in arrays):
        raise ValueError("warpfold: Dask drops the mask of an array that it broadcasts; give the arrays one shape")
    return [da.broadcast_to(each, shape) for each in arrays]


def scan_lines(array: Any, where: Any, axis: int | None, scan: Callable[..., Any]) -> Any:
    """Calls `scan(block, [mask,] axis=)` on blocks that hold whole lines, as the fixed order requires."""
    arrays = _with_mask([array], where)
    if axis is None or array.ndim == 0:
        arrays, axis = [_as_lines(each, tuple(range(array.ndim))) for each in arrays], 0
    (along,) = axes_of(axis, arrays[0].ndim) or ()
    first = arrays[0].rechunk({k: -1 if k == along else "auto" for k in range(arrays[0].ndim)})
    scan = functools.partial(scan, axis=along)
    meta = scan(np.empty_like(first._meta, shape=(0,) * first.ndim))
    return first.map_blocks(scan, *(each.rechunk(first.chunks) for each in arrays[1:]), meta=meta)


def reduce(
    array: Any,
    op: Any,
    axis: Axis = None,
    *,
    init: Any = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    split_every: int | None = None,
) -> Any:
    """`wf.reduce` of a Dask array, or of the zip of a tuple of them, as a lazy Dask array.

    A result with several parts, such as that of "argmax", is a `Delayed`. Over several axes the array is rechunked so
    that each chunk is a range of the order, except for an exact sum over all axes. `split_every` is as in Dask.
    """
    given = array if isinstance(array, tuple) else (array,)
    if not given or any(dask_array(each) is None for each in given):
        raise TypeError("warpfold: dask.reduce takes Dask arrays; for a Series, pass to_dask_array(lengths=True)")
    recipe, parts = fold_blocks(as_arrays(given, where), _zip_of, op, axis, init, dtype, where, empty, split_every)
    if isinstance(_assembled(recipe, parts), tuple):
        return importlib.import_module("dask").delayed(_assembled, pure=True)(recipe, parts)
    return parts[0]


def fold_blocks(
    given: Sequence[Any],
    items_of: Callable[..., Node],
    op: Any,
    axis: Axis,
    init: Any,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    split_every: int | None = None,
) -> tuple[Recipe, list[Any]]:
    """Folds `items_of(*blocks)`, and gives a Dask array for each part of the result."""
    da = importlib.import_module("dask.array")
    recipe = Recipe.of(op, items_of(*(np.empty(0, each.dtype) for each in given)).item, dtype, init)
    request = recipe.results(init, empty)
    has_where = where is not None and where is not True
    needs_no_order = all(fold.is_exact for fold in recipe.op.folds) and axis is None and given[0].ndim > 0
    if any(math.isnan(each.size) for each in given) and not (needs_no_order and len(given) == 1 and not has_where):
        raise ValueError("warpfold: the chunks' sizes are unknown, and so is the order; call compute_chunk_sizes()")

    arrays = _with_mask(given, where)
    rank = arrays[0].ndim
    axes = tuple(range(rank)) if axis is None else axes_of(axis, rank) or ()
    if not needs_no_order and len(axes) != 1:
        arrays = [_as_lines(each, axes) for each in arrays]
        axes = (arrays[0].ndim - 1,)
    first = arrays[0]
    along = None if needs_no_order else axes[0]

    partials = da.map_blocks(
        _fold_block,
        first,
        *(each.rechunk(first.chunks) for each in arrays[1:]),
        items_of=items_of,
        has_where=has_where,
        recipe=recipe,
        along=along,
        starts=() if along is None else (0, *np.cumsum(first.chunks[along]).tolist()),
        chunks=tuple((1,) * len(sizes) if number in axes else sizes for number, sizes in enumerate(first.chunks)),
        meta=np.empty((0,) * first.ndim, object),
    )
    meta = np.empty((0,) * (first.ndim - len(axes)), object)
    finish = functools.partial(_finished, init=init, empty=empty)
    results = da.reduction(
        partials,
        _merged,
        finish,
        axes,
        combine=_merged,
        concatenate=False,
        dtype=object,
        meta=meta,
        split_every=split_every,
    )
    kind = np.ma.empty if holds_nulls(given) else np.empty
    return recipe, [
        results.map_blocks(functools.partial(_part, number=number, dtype=each.dtype), meta=kind(meta.shape, each.dtype))
        for number, each in enumerate(elements(tuple(request.results)))
    ]
