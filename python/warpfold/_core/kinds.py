"""The C library's table of operators and reducers."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from .. import _native


class Trait(enum.IntFlag):
    """wf_fold_flag."""

    TAKES_INIT = 1
    TAKES_DDOF = 2
    IS_TOTAL = 4
    IS_LOGICAL = 8
    IS_EXACT = 16
    FINDS_INDEX = 32


@dataclass(frozen=True, slots=True)
class FoldKind:
    code: int  # Its wf_fold_kind.
    arity: int
    result_fields: int
    traits: frozenset[Trait]


_RENAMED = {"this operator": "custom", "stddev": "std"}
KINDS = {
    _RENAMED.get(name, name): FoldKind(code, arity, fields, frozenset(Trait(flags)))
    for code, (name, arity, fields, flags) in enumerate(_native.reducers())
}


def has(name: str, trait: Trait) -> bool:
    return name in KINDS and trait in KINDS[name].traits


def takes_pairs(name: str) -> bool:
    return KINDS[name].arity == 2
