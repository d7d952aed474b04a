"""Reductions and scans of an array that is split into shards across MPI ranks, in rank order.

The results have the same bits as one call on the whole array. `comm` is an mpi4py communicator. All its ranks must
call, with the same dtype, `op` and `init`. A shard may have any length, and lie on the CPU or a GPU. `start` is the
index of the shard's first item; giving it saves the collectives that would find it. Other options are those of
`wf.reduce`. If one rank fails, or the ranks differ in what they must share, all raise.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._arrays.libraries import stream_handle
from ._arrays.recording import breaks_graph
from ._core.call import Algorithm
from ._core.partial import Partial
from ._core.request import Request, input_of
from ._core.views import View

__all__ = ["RankError", "allmerge", "allreduce", "allreduce_into", "reduce", "scan"]


class RankError(RuntimeError):
    """The call failed on another rank. That rank raises its own exception."""


@dataclass(frozen=True)
class _Failure:
    rank: int | None  # None if the shards do not fit together, which is no one rank's fault.
    text: str


@dataclass(frozen=True)
class _Totals:
    stored: bytes  # A serialised partial, or no bytes if it has seen no chunk.
    terms: Any  # What all ranks must share.
    sums_to_null: bool | None  # As in a partial's pickle.


#: None comes from a rank that does not know its start.
_Message: TypeAlias = _Totals | _Failure | None
_OTHER_TERMS = (
    "warpfold: the ranks differ in their init, empty result, dtype, root or kind of scan; they must be the same"
)


class _Ranks:
    """Carries a failure through the collectives that remain, so that no rank waits for one that has left."""

    def __init__(self, comm: Any) -> None:
        self.comm = comm
        self.error: Exception | None = None
        self.own = Partial(None)
        self.is_unplaced = False
        self.terms: Any = None

    def set_terms(self, request: Request, *more: Any) -> None:
        own = [(fold.init, None if fold.gives_null else fold.empty, str(fold.result)) for fold in request.folds]
        self.terms = own, *more

    def refuse(self, unknown: dict[str, Any]) -> None:
        """Stores an error for unknown options. Python's own TypeError would leave the other ranks waiting."""
        if unknown:
            self.error = TypeError(f"warpfold: there is no option called {next(iter(unknown))!r}")

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def _failure(self) -> _Failure | None:
        return _Failure(self.comm.rank, f"{type(self.error).__name__}: {self.error}") if self.error else None

    def _raise(self, found: object) -> None:
        if self.error:
            raise self.error
        if isinstance(found, _Failure) and found.rank is None:
            raise ValueError(found.text)
        if isinstance(found, _Failure):
            raise RankError(f"warpfold: rank {found.rank} failed with {found.text}")

    def agree(self, found: object = None) -> None:
        failure = self._failure() or (found if isinstance(found, _Failure) else None)
        self._raise(self.comm.allreduce(failure or _Totals(b"", self.terms, None), op=self._join))

    def fold_own(self, shard: _Shard, start: int) -> None:
        if not self.error:
            with self.attempt():
                self.own = shard.folded(start)

    def opened(self, totals: _Totals) -> Partial:
        own, stored = self.own, totals.stored
        made = (
            Partial._of(own._held[0], stored, own._axis)
            if own._held
            else Partial.from_bytes(stored, own._op, dtype=own._dtype)
        )
        others = Partial(None)
        others._set_nulls(totals.sums_to_null)
        made._take_kind(own)
        made._take_kind(others)
        return made

    def _join(self, left: _Message, right: _Message) -> _Message:
        """Joins with no side effects, since mpi4py also joins shards that are not neighbours, and drops the result."""
        if isinstance(left, _Failure) or isinstance(right, _Failure):
            return left if isinstance(left, _Failure) else right
        if left is None or right is None or self.is_unplaced:
            return None
        if left.terms != right.terms:
            return _Failure(None, _OTHER_TERMS)
        if not (left.stored and right.stored):
            return left if left.stored else right
        try:
            earlier, later = self.opened(left), self.opened(right)
            if later.start < earlier.start:  # Such shards would merge or not, depending on how MPI groups the ranks.
                raise ValueError("warpfold: the shards must be in the order of their ranks")
            return _Totals(earlier.merge(later).to_bytes(), left.terms, earlier._sums_to_null)
        except Exception as error:
            return self._failure() or _Failure(None if isinstance(error, ValueError) else self.comm.rank, str(error))

    def exchange(self, collective: Any) -> _Message:
        own = _Totals(self.own.to_bytes() if self.own._held else b"", self.terms, self.own._sums_to_null)
        found: _Message = collective(self._failure() or (None if self.is_unplaced else own), op=self._join)
        return found

    def merge_all(self) -> Partial | None:
        """Gives the merge of all ranks' partials, or None if some rank does not know its start."""
        found = self.exchange(self.comm.allreduce)
        self._raise(found)
        return None if not isinstance(found, _Totals) else self.opened(found) if found.stored else self.own


class _Shard:
    """A rank's own input. Any error in it is stored in `ranks`, not raised."""

    def __init__(
        self, ranks: _Ranks, x: Any, op: Any, init: Any, axis: int | None, dtype: Any, where: Any, stream: Any
    ) -> None:
        self.count = 0
        with ranks.attempt():
            handle = stream_handle(stream)
            self.node = node = input_of(x, where, handle)
            axes = Partial(op, axis=axis)._axes(node)
            self.count = node.size if axes is None else node.shape[axes[0]]
        self.folded: Callable[[int], Partial] = lambda start: Partial(op, start, axis=axis, dtype=dtype)._add(
            node, handle, True, init
        )


def _from_zero(whole: Partial) -> Partial:
    if whole.start != 0:
        raise ValueError(f"warpfold: the first shard starts at {whole.start}; it must start at 0")
    return whole


@breaks_graph
def allmerge(comm: Any, partial: Partial) -> Partial:
    """Gives every rank the merge of all ranks' partials, such as those that each has streamed."""
    ranks = _Ranks(comm)
    with ranks.attempt():
        if not isinstance(partial, Partial):
            raise TypeError(
                f"warpfold: allmerge takes a Partial, not {type(partial).__name__}; for no items, an empty one"
            )
        ranks.own = copy.copy(partial)
    whole = ranks.merge_all()
    assert whole is not None
    return whole


@breaks_graph
def reduce(
    comm: Any,
    x: Any,
    op: Any,
    init: Any = None,
    *,
    root: int | None = 0,
    start: int | None = None,
    axis: int | None = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    **unknown: Any,
) -> Any:
    """Gives `root` what `wf.reduce` gives for the whole array, and the others None. The array is split along `axis`."""
    ranks = _Ranks(comm)
    ranks.refuse(unknown)
    shard = _Shard(ranks, x, op, init, axis, dtype, where, stream)

    def fold_from(first: int) -> None:
        ranks.fold_own(shard, first)
        with ranks.attempt():
            if root is not None and root not in range(comm.size):
                raise ValueError(f"warpfold: the root is {root!r}, but there are {comm.size} ranks")
            ranks.set_terms(ranks.own._results(init, empty, out, stream)[0], root)

    ranks.is_unplaced = start is None
    if start is not None:
        fold_from(start)
    while (whole := ranks.merge_all()) is None:
        before = comm.exscan(shard.count) or 0
        if ranks.is_unplaced:
            fold_from(before)
        ranks.is_unplaced = False
    _from_zero(whole)
    if root in (None, comm.rank):
        return whole.result(init, empty=empty, out=out, stream=stream)
    whole.result(init, empty=empty, stream=stream)  # So that this rank raises whenever the root does.
    return None


def allreduce(comm: Any, x: Any, op: Any, init: Any = None, **options: Any) -> Any:
    """As `reduce`, but every rank gets the result, as an array of its own shard's kind and device."""
    return reduce(comm, x, op, init, **{**options, "root": None})


def allreduce_into(comm: Any, x: Any, out: Any, op: Any, init: Any = None, **options: Any) -> Any:
    """As `allreduce`, into `out`, which may be on the host or a GPU."""
    return allreduce(comm, x, op, init, out=out, **options)


@breaks_graph
def scan(
    comm: Any,
    x: Any,
    op: Any,
    init: Any = None,
    *,
    exclusive: bool = False,
    start: int | None = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    **unknown: Any,
) -> Any:
    """This rank's part of `wf.scan` of the whole array."""
    ranks = _Ranks(comm)
    ranks.refuse(unknown)
    shard = _Shard(ranks, x, op, init, None, dtype, where, stream)
    counted = comm.exscan(shard.count) or 0
    ranks.fold_own(shard, counted if start is None else start)
    found = ranks.exchange(comm.exscan)
    if not (ranks.error or isinstance(found, _Failure)):
        with ranks.attempt():
            assert ranks.own._held
            recipe, node = ranks.own._held[0], shard.node
            before = _from_zero(ranks.opened(found) if found else Partial._of(recipe, ranks.own.start))
            if before.end != ranks.own.start:
                raise ValueError(
                    f"warpfold: a shard starts at {ranks.own.start}, but those before it end at {before.end}; "
                    "they must follow each other, with no gap or overlap"
                )
            request = recipe.request(
                Algorithm.SCAN, node, init, empty, stream_handle(stream), exclusive=bool(exclusive)
            )
            request.outputs((node.size,), out)
            ranks.set_terms(request, bool(exclusive))
    ranks.agree(found)  # Before any rank writes.
    with ranks.attempt():
        results = before.scan(View(lambda _: node), init, exclusive=exclusive, empty=empty, out=out, stream=stream)
    ranks.agree()
    return results
