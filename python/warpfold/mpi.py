"""Reductions and scans of an array whose shards lie on MPI's ranks, in their order. The bits are those of one call.

`comm` is an mpi4py communicator. All its ranks call, with the same dtype, `op` and `init`. A shard may have any length,
and lie on the CPU or a GPU. `start` is the index of its first item, which saves the collectives that would find it.
Other options are those of `wf.reduce`. If one rank fails, all raise.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._algorithms import input_of
from ._call import Algorithm
from ._folds import ignores_start
from ._libraries import stream_handle
from ._partial import Partial
from ._views import View

__all__ = ["RankError", "allmerge", "allreduce", "allreduce_into", "reduce", "scan"]


class RankError(RuntimeError):
    """The call failed on another rank, which itself raises its own exception."""


@dataclass(frozen=True)
class _Failure:
    rank: int | None  # None if the shards do not fit together, which is no one rank's fault.
    text: str


#: A stored partial, which is empty if it has seen no chunk; a failure; or None from a rank that lacks its start.
_Message: TypeAlias = bytes | _Failure | None


class _Ranks:
    """Carries a failure through the collectives that remain, so that no rank waits for one that has left."""

    def __init__(self, comm: Any) -> None:
        self.comm = comm
        self.error: Exception | None = None
        self.own = Partial(None)
        self.is_unplaced = False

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
        self._raise(self.comm.allreduce(failure, op=lambda left, right: left or right))

    def fold_own(self, shard: _Shard, start: int) -> None:
        if not self.error:
            with self.attempt():
                self.own = shard.folded(start)

    def opened(self, stored: bytes) -> Partial:
        own = self.own
        made = (
            Partial._of(own._held[0], stored, own._axis)
            if own._held
            else Partial.from_bytes(stored, own._op, dtype=own._dtype)
        )
        made._model = own._model
        return made

    def _join(self, left: _Message, right: _Message) -> _Message:
        """It leaves no trace, since mpi4py also joins shards that are no neighbours, and then drops the result."""
        if isinstance(left, _Failure) or isinstance(right, _Failure):
            return left if isinstance(left, _Failure) else right
        if left is None or right is None or self.is_unplaced:
            return None
        if not (left and right):
            return left or right
        try:
            earlier, later = self.opened(left), self.opened(right)
            if later.start < earlier.start:  # That would merge or not, as MPI happens to group the ranks.
                raise ValueError("warpfold: the shards must be in the order of their ranks")
            return earlier.merge(later).to_bytes()
        except Exception as error:
            return self._failure() or _Failure(None if isinstance(error, ValueError) else self.comm.rank, str(error))

    def exchange(self, collective: Any) -> _Message:
        stored = None if self.is_unplaced else self.own.to_bytes() if self.own._held else b""
        found: _Message = collective(self._failure() or stored, op=self._join)
        return found

    def merge_all(self) -> Partial | None:
        """None if some rank does not know its start."""
        found = self.exchange(self.comm.allreduce)
        self._raise(found)
        return None if not isinstance(found, bytes) else self.opened(found) if found else self.own


class _Shard:
    """A rank's own input. Any fault in it is left with `ranks`."""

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


def allmerge(comm: Any, partial: Partial) -> Partial:
    """Gives every rank the merge of all ranks' partials, such as those that each has streamed."""
    ranks = _Ranks(comm)
    ranks.own = copy.copy(partial)
    whole = ranks.merge_all()
    assert whole is not None
    return whole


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
) -> Any:
    """Gives `root` what `wf.reduce` gives for the whole array, and the others None. The array is split along `axis`."""
    ranks = _Ranks(comm)
    shard = _Shard(ranks, x, op, init, axis, dtype, where, stream)

    def fold_from(first: int) -> None:
        ranks.fold_own(shard, first)
        with ranks.attempt():
            if root is not None and root not in range(comm.size):
                raise ValueError(f"warpfold: the root is {root!r}, but there are {comm.size} ranks")
            ranks.own._results(init, empty, out, stream)

    ranks.is_unplaced = start is None and comm.rank > 0 and not ignores_start(op)
    if not ranks.is_unplaced:
        fold_from(0 if start is None else start)
    while (whole := ranks.merge_all()) is None:
        before = comm.exscan(shard.count)
        if ranks.is_unplaced:
            fold_from(before)
        ranks.is_unplaced = False
    _from_zero(whole)
    if root in (None, comm.rank):
        return whole.result(init, empty=empty, out=out, stream=stream)
    whole.result(init, empty=empty, stream=stream)  # It raises where the root does.
    return None


def allreduce(comm: Any, x: Any, op: Any, init: Any = None, **options: Any) -> Any:
    """As `reduce`, but every rank gets the result, as an array of its own shard's kind and device."""
    return reduce(comm, x, op, init, root=None, **options)


def allreduce_into(comm: Any, x: Any, out: Any, op: Any, init: Any = None, **options: Any) -> Any:
    """As `allreduce`, into `out`, which may be on the host or a GPU."""
    return allreduce(comm, x, op, init, out=out, **options)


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
) -> Any:
    """This rank's part of `wf.scan` of the whole array."""
    ranks = _Ranks(comm)
    shard = _Shard(ranks, x, op, init, None, dtype, where, stream)
    counted = comm.exscan(shard.count) or 0
    ranks.fold_own(shard, counted if start is None else start)
    found = ranks.exchange(comm.exscan)
    if not (ranks.error or isinstance(found, _Failure)):
        with ranks.attempt():
            assert ranks.own._held
            recipe, node = ranks.own._held[0], shard.node
            before = _from_zero(Partial._of(recipe, ranks.own.start) if found is None else ranks.opened(found))
            if before.end != ranks.own.start and not ignores_start(op):
                raise ValueError(
                    f"warpfold: a shard starts at {ranks.own.start}, but those before it end at {before.end}; "
                    "they must follow each other, with no gap or overlap"
                )
            request = recipe.request(
                Algorithm.SCAN, node, init, empty, stream_handle(stream), exclusive=bool(exclusive)
            )
            request.outputs((node.size,), out)
    ranks.agree(found)  # Before any rank writes.
    with ranks.attempt():
        results = before.scan(View(lambda _: node), init, exclusive=exclusive, empty=empty, out=out, stream=stream)
    ranks.agree()
    return results
