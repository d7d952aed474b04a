"""A partial's item type and operator, settled at its first chunk, and their form as plain data for pickles."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Any

from .. import _native
from .._arrays.array import Array, Shape
from .._arrays.types import Scalar, Type, as_type, leaves, nested
from .._tracing.operators import CudaOperator
from .._tracing.program import Program
from .call import Algorithm
from .folds import Fold, Reading, Settled, init_of, settle
from .request import Request
from .views import Kind, Node, zipped


@dataclass(frozen=True)
class Recipe:
    item: Type
    op: Settled
    dtype: Any  # As `_plain` gives it.

    @staticmethod
    def of(op: Any, item: Type, dtype: Any, init: Any = None, reading: Reading = Reading.CHECKED) -> Recipe:
        """`init` serves only to choose the accumulator."""
        named = None if dtype is None else as_type(dtype)
        return Recipe(item, settle(op, item, init_of(init, None), named, reading), _plain(named))

    def request(
        self, algorithm: Algorithm, node: Node, init: Any, empty: Any, stream: int | None, **options: Any
    ) -> Request:
        return Request(algorithm, [node], self.op, init, self.dtype, empty, stream, **options)

    def results(self, init: Any, empty: Any, stream: int | None = None, like: Array | None = None) -> Request:
        """A reduce that reads no items, and whose results are arrays of the same kind and device as `like`."""
        return self.request(Algorithm.REDUCE, _no_items(self.item, like), init, empty, stream)

    def states(
        self, node: Node | None = None, stream: int | None = None, axes: Shape | None = None, check: bool = False
    ) -> Request:
        """A reduce that only makes states. It gives no result, so a mask does not require an empty result."""
        zeros = [
            [0] * len(leaves(fold.accumulator)) if fold.name == "custom" and fold.accumulator else None
            for fold in self.op.folds
        ]
        return self.request(
            Algorithm.REDUCE,
            node or _no_items(self.item, None),
            None,
            zeros if self.op.fused else zeros[0],
            stream,
            axes=axes,
            check=check,
            nullable=None,
        )

    def opened(self, start_or_bytes: int | bytes | None) -> _native.Partial:
        call = self.states().call
        return _native.Partial(call.plan(), call.arguments((), {}), start_or_bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.from_plain, (self.to_plain(),)

    def to_plain(self) -> dict[str, Any]:
        """Stored pickles hold this dict, so keys may be added but never changed. See docs/format.md."""
        folds = [
            {
                "name": fold.name,
                "accumulator": _plain(fold.accumulator),
                "skip_nan": fold.skip_nan,
                "ddof": fold.ddof,
                "program": fold.program and astuple(fold.program),
                "code": fold.code and astuple(fold.code),
            }
            for fold in self.op.folds
        ]
        facts = {"fused": self.op.fused, "converts_init": self.op.converts_init}
        return {"items": _plain(self.item), "dtype": self.dtype, "folds": folds, **facts}

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> Recipe:
        folds = tuple(
            Fold(
                each["name"],
                None if each["accumulator"] is None else as_type(each["accumulator"]),
                each["skip_nan"],
                each["ddof"],
                each["program"] and Program(*each["program"]),
                each["code"] and CudaOperator(*each["code"]),
            )
            for each in plain["folds"]
        )
        return Recipe(as_type(plain["items"]), Settled(folds, plain["fused"], plain["converts_init"]), plain["dtype"])


def _no_items(item: Type, like: Array | None) -> Node:
    if isinstance(item, tuple):
        return zipped(*(_no_items(part, like) for part in item))
    return Node(Kind.ARRAY, item, (0,), array=like)


def _plain(item: Type | None) -> Any:
    """`item` as plain data that `as_type` accepts."""
    return None if item is None else nested(item, lambda each: each.name if isinstance(each, Scalar) else each.dtype)
