"""Reductions of Dask arrays, on Dask's own scheduler and tree, with the bits of `wf.reduce` for any chunking."""

from __future__ import annotations

import copy
import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._algorithms import Axis, arrays_in, axes_of
from ._arrays import Shape
from ._folds import ignores_start
from ._partial import Partial
from ._recipe import Recipe
from ._types import element_of, elements, flattened
from ._views import zip as zipped

__all__ = ["reduce"]


def _fold_block(*blocks: Any, recipe: Recipe, along: int | None, starts: Sequence[int], block_id: Shape) -> Partial:
    partial = Partial._of(recipe, 0 if along is None else starts[block_id[along]], along)
    partial.add(blocks[0] if len(blocks) == 1 else zipped(*blocks))
    partial._model = None  # The results are NumPy's, whether or not it travels.
    return partial


def _merged(partials: Any, **_: object) -> Partial:
    """Dask nests them in lists, in order, and may run a task again: so none is changed."""
    given: list[Partial] = flattened(partials)
    return functools.reduce(Partial.merge, given[1:], copy.copy(given[0]))


def _finished(partials: Any, *, init: Any, empty: Any, **_: object) -> Any:
    return arrays_in(_merged(partials).result(init, empty=empty))


def _assembled(recipe: Recipe, arrays: Sequence[Any]) -> Any:
    return recipe.states().assembled(arrays)


def _as_lines(array: Any, axes: Shape) -> Any:
    """With the reduced axes last, as one, so that each chunk holds a range of the order."""
    da = importlib.import_module("dask.array")
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    shape = (*(array.shape[axis] for axis in kept), math.prod(array.shape[axis] for axis in axes))
    if array.size == 0:  # Dask cannot reshape these, nor chunks of no items.
        return da.empty(shape, dtype=array.dtype, chunks=-1)
    array = array.rechunk(tuple(tuple(filter(None, sizes)) for sizes in array.chunks))
    return array.transpose([*kept, *sorted(axes)]).reshape(shape) if axes else array[..., None]


def reduce(
    array: Any,
    op: Any,
    axis: Axis = None,
    *,
    init: Any = None,
    dtype: Any = None,
    empty: Any = None,
    split_every: int | None = None,
) -> Any:
    """`wf.reduce` of a Dask array, or of the zip of a tuple of them, as a lazy Dask array.

    A result with several parts, such as that of "argmax", is a `Delayed`. Over several axes the array is rechunked so
    that each chunk is a range of the order; exact sums over all axes need none of that. `split_every` is Dask's.
    """
    da = importlib.import_module("dask.array")
    given = array if isinstance(array, tuple) else (array,)
    if not given or not all(isinstance(each, da.Array) for each in given):
        raise TypeError("warpfold: dask.reduce takes Dask arrays; for a Series, pass to_dask_array(lengths=True)")
    item = tuple(element_of(each.dtype) for each in given)
    recipe = Recipe.of(op, item if len(item) > 1 else item[0], dtype, init)
    request = recipe.results(init, empty)
    needs_no_order = ignores_start(op) and axis is None and given[0].ndim > 0
    if any(math.isnan(each.size) for each in given) and not (needs_no_order and len(given) == 1):
        raise ValueError("warpfold: the chunks' sizes are unknown, and so is the order; call compute_chunk_sizes()")

    arrays = da.broadcast_arrays(*given) if len(given) > 1 else given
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
    parts = [
        results.map_blocks(list.__getitem__, number, meta=np.empty(meta.shape, element.dtype))
        for number, element in enumerate(elements(tuple(request.results)))
    ]
    if isinstance(request.assembled(parts), tuple):
        return importlib.import_module("dask").delayed(_assembled, pure=True)(recipe, parts)
    return parts[0]
