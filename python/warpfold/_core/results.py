"""An execution that also finds which of its results are null or missing, and whether an exact sum overflows.

Each takes the same call again with other folds. All is known before anything is written to `out`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.array import HOST
from .._arrays.types import BOOL, Scalar, elements, leaves, pack
from .call import Algorithm, Call, Execution, Output, integer_from
from .folds import Fold
from .views import node_of

if TYPE_CHECKING:
    from .call import Execute


class NoItemError(ValueError):
    """A result that needs an item has none."""


class Results(Execution):
    """`execute` is for a partial, whose earlier items count too. `earlier` is then whether any of those is present, for
    each result or for all."""

    def __init__(
        self, call: Call, outputs: Sequence[Output], execute: Execute | None = None, earlier: Any = False
    ) -> None:
        super().__init__(call, outputs)
        self.execute, self.earlier = execute, earlier
        by_key = call.algorithm == Algorithm.REDUCE_BY_KEY
        #: The outputs for results. By key, the keys' come before them, and the count's after.
        self.own = slice(len(elements(call.views[1].item)), -1) if by_key else slice(0, len(outputs))
        self.may_overflow = False
        if any(fold.is_exact for fold in call.folds):
            self._aim_exact_sums()

    def _fields(self) -> list[tuple[Fold, Output, Scalar]]:
        """For each number of a result: its fold, its output, and its type there."""
        folds = [fold for fold in self.call.folds for _ in leaves(fold.result)]
        places = [(output, scalar) for output in self.outputs[self.own] for scalar in leaves(output.element)]
        return [(fold, *place) for fold, place in zip(folds, places, strict=False)]

    def _aim_exact_sums(self) -> None:
        """Where `out` is of another type, an exact sum goes straight to that: a second conversion is not exact."""
        for fold, _, scalar in self._fields():
            own = fold.result
            if not fold.is_exact or not isinstance(own, Scalar):
                continue
            is_narrower = own.kind == scalar.kind == "f" and scalar.storage.itemsize < own.storage.itemsize
            if is_narrower or (own.kind in "iu" and scalar.kind in "iu"):
                fold.empty = fold.empty and pack(np.frombuffer(fold.empty, own.dtype)[0], scalar, "the empty result")
                fold.accumulator = fold.result = scalar
            self.may_overflow |= self._can_overflow(fold)

    def _can_overflow(self, fold: Fold) -> bool:
        if not (fold.is_exact and isinstance(fold.result, Scalar) and fold.result.kind in "iu"):
            return False
        items, (least, greatest) = leaves(self.call.views[0].item), fold.result.limits
        if any(item.kind not in "biu" for item in items):
            return False  # The C library refuses those.
        reach = self.call.views[0].size * math.prod(max(map(abs, item.limits)) for item in items)
        return bool(self.execute) or reach > greatest or (least == 0 and any(item.kind == "i" for item in items))

    def _flags(self, call: Call, wanted: list[bool], execute: Execute | None = None) -> list[Any]:
        """Runs `call`, and gives as bools the results of the folds that are `wanted`."""
        shape = self.outputs[self.own][0].shape
        flags = [
            Output(BOOL if keep else element, shape, keep=keep)
            for fold, keep in zip(call.folds, wanted, strict=True)
            for element in ([BOOL] if keep else elements(fold.result))
        ]
        before, after = self.outputs[: self.own.start], self.outputs[self.own.stop :]
        run = Execution(call, [*before, *flags, *after])
        made = run.launch(execute)
        if after:  # Only the runs that there are have results.
            made = [
                run.library.first_rows(array, run.read_integer(made[-1])) if array is not None else None
                for array in made[:-1]
            ]
        return [array for output, array in zip(flags, made[len(before) :], strict=False) if output.keep]

    def _refuse_overflow(self) -> None:
        wanted = list(map(self._can_overflow, self.call.folds))
        folds = [
            replace(fold, finds_overflow=True, empty=None) if keep else fold
            for fold, keep in zip(self.call.folds, wanted, strict=True)
        ]
        found = self._flags(replace(self.call, folds=folds), wanted, self.execute)
        for fold, flags in zip((fold for fold in folds if fold.finds_overflow), found, strict=True):
            if self._integer("any", flags):
                raise OverflowError(
                    f"warpfold: an exact total does not fit {fold.result}; pass dtype=float for the nearest float, "
                    "or leave out exact for a sum that wraps"
                )

    def _integer(self, name: str, array: Any) -> int:
        return integer_from(name, node_of(array, self.call.stream), self.call.stream, "an exact sum is being checked")

    def _ends(self, array: Any, output: Output) -> list[int]:
        """Its least and greatest integer."""
        if isinstance(array, np.ndarray):
            return [int(array.min()), int(array.max())]
        if math.prod(output.shape) == 1 and output.element.storage.itemsize == 8:
            return [self.read_integer(array)] * 2
        return [self._integer(name, array) for name in ("min", "max")]

    def _reaches_limit(self, made: list[Any]) -> bool:
        """A total that overflows saturates."""
        arrays = {id(output): array for output, array in zip(self.outputs, made, strict=True)}
        for fold, output, scalar in self._fields():
            if self._can_overflow(fold) and 0 not in output.shape:
                ends = self._ends(arrays[id(output)], output)
                if any((end - limit) % 2**64 == 0 for end, limit in zip(ends, scalar.limits, strict=True)):
                    return True
        return False

    def _present(self, skip_nan: bool) -> Any:
        """For each result, whether an item is present; or True if there must be one."""
        call = self.call
        if call.algorithm == Algorithm.REDUCE and self.execute:
            return self.earlier
        if not (skip_nan or call.may_lack_items or call.leaves_gaps):
            return True
        return self._flags(replace(call, folds=[Fold("count", skip_nan=skip_nan)]), [True])[0] | self.earlier

    def _null_items(self) -> Any:
        """A scan's result is null where its item is."""
        items = self.call.views[0].unmasked()
        if not (self.call.keeps_nulls and items.has_mask) or self.call.fills_nulls:
            return False
        each = Call(Algorithm.REDUCE, [items], [Fold("count")], axes=(), nullable=self.call.nullable)
        return ~Execution(each, [Output(BOOL, items.shape)]).launch()[0].reshape(self.outputs[0].shape)

    def _skips_nan(self, fold: Fold) -> bool:
        """Whether NaNs count as absent, for a result that is null if there are too few items."""
        return fold.takes_nans_as_nulls or (fold.skip_nan and self.call.window.min_count > 0)

    @property
    def _may_lack_result(self) -> bool:
        return self.call.may_lack_items and any(fold.lacks_empty for fold in self.call.folds)

    def _refuse_lack(self) -> None:
        if self.execute and (self.call.algorithm == Algorithm.REDUCE or np.all(self.earlier)):
            is_whole = bool(np.all(self.earlier))
        else:
            (present,) = self._flags(replace(self.call, folds=[Fold("count")]), [True])
            is_whole = bool(self._integer("all", present))
        if not is_whole:
            raise NoItemError(
                "warpfold: a result has no item to take, and an integer or a bool cannot be NaN; pass empty="
            )

    def _find_nulls(self) -> None:
        at_items = self._null_items()
        kinds = {self._skips_nan(fold) for fold in self.call.folds if fold.gives_null}
        present = {skip_nan: self._present(skip_nan) for skip_nan in kinds}
        for fold, output, _ in self._fields():
            nulls = at_items | np.logical_not(present[self._skips_nan(fold)] if fold.gives_null else True)
            if np.any(nulls):
                output.nulls = np.array(nulls) if np.ndim(nulls) else np.full(output.shape, True)

    @property
    def is_one_launch(self) -> bool:
        """Whether `produce` has nothing to find out, for these arrays or others like them."""
        call = self.call
        has_gaps = call.may_lack_items or call.leaves_gaps
        may_be_null = call.nullable is not None and (has_gaps or any(fold.skip_nan for fold in call.folds))
        return not (self.may_overflow or may_be_null or self.execute or self._may_lack_result)

    @property
    def _may_wait(self) -> bool:
        return self.device == HOST or (self.call.check and not self.is_captured)

    def produce(self) -> list[Any]:
        """As `launch`."""
        has_out = any(output.target for output in self.outputs)
        checks = self.may_overflow and self._may_wait
        if self._may_lack_result and self._may_wait:
            self._refuse_lack()
        if checks and has_out:
            self._refuse_overflow()
        if self.call.nullable:
            self._find_nulls()
        if any(output.target and output.nulls is not None for output in self.outputs):
            raise ValueError(
                "warpfold: a result is null, which out cannot hold; leave out out, pass empty=, or fill the nulls first"
            )
        made = self.launch(self.execute)
        if checks and not has_out and self._reaches_limit(made):
            self._refuse_overflow()
        return made


@dataclass(slots=True)
class Pending:
    """A call that is prepared, and has not yet run."""

    execution: Results
    out: Any = None  # If not None, it stands in place of the new arrays.
    #: Makes the result from the list of arrays. With none, there is one array. It must hold none of the call's own.
    assemble: Callable[[list[Any]], Any] | None = None
    #: If each result has no more items than this, preparing the call gives a warning.
    too_few_items: int = 0

    def run(self) -> Any:
        execution = self.execution
        made = zip(execution.outputs, execution.produce(), strict=True)
        keeps_labels = execution.call.is_item_for_item
        finished = [execution.finish(each, array, item_for_item=keeps_labels) for each, array in made if each.keep]
        arrays = finished if self.out is None else [self.out]
        return self.assemble(arrays) if self.assemble else arrays[0]
