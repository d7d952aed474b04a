"""Sorts an index once, for any number of reductions by it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from .._arrays.array import Buffer, Labels
from .._arrays.types import INT64, whole_number
from .call import Algorithm, Call, Execution, Output, integer_from
from .folds import Fold
from .views import Node, mapped


@dataclass(frozen=True, eq=False)
class Grouping:
    """The data of a `wf.Groups`, which is all that a call reads."""

    public: ClassVar[type[Grouping]]  #: `wf.Groups`, whose methods need the public functions.

    order: Any
    offsets: Any
    index: Any = None  #: Each item's group, if it was a tensor, as gradients need, or came from keys.
    labels: tuple[Labels, ...] = ()  #: The index's own, if it was a pandas Series.
    keys: Any = None  #: From `wf.group_by`, each group's key. No group of such a plan is empty.

    @property
    def count(self) -> int:
        count: int = self.offsets.shape[0] - 1
        return count

    @property
    def _key_parts(self) -> tuple[Any, ...] | None:
        # Each call must compare labels, and choose between a NumPy index and the order.
        return (
            None if self.labels or isinstance(self.index, np.ndarray) else (self.order, self.offsets, self.keys is None)
        )


def checked_count(given: Any) -> int:
    if not 0 <= (count := whole_number(given, "the number of groups")) <= 2**46:
        raise ValueError(f"warpfold: the number of groups is {given}; it must lie between 0 and 2^46")
    return count


def count_for(index: Node, given: Any, stream: int | None) -> int:
    if given is not None:
        return checked_count(given)
    waits_to = "with no number of groups, the size of the result depends on the data"
    greatest = integer_from("max", mapped(index, lambda group: group, INT64), stream, waits_to)
    return checked_count(max(greatest + 1, 0))


def refuse_other_index() -> NoReturn:
    raise ValueError(
        "warpfold: the plan was made from another index than the one beside it; make a new plan, or pass None as "
        "the index"
    )


def grouping(node: Node, count: int | None, stream: int | None, check: bool) -> list[Any]:
    """The order and the offsets."""
    count = count_for(node, count, stream)
    call = Call(Algorithm.GROUP, [node], [Fold("count")], stream, check=check, groups=count, borrows_scratch=True)
    run = Execution(call, [Output(INT64, node.shape), Output(INT64, (count + 1,))])
    made = zip(run.outputs, run.launch(), strict=True)
    return [run.finish(output, array) if isinstance(array, Buffer) else array for output, array in made]
