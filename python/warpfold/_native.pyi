"""The C library, with its structs as tuples whose members are in the order of warpfold.h unless stated."""

from collections.abc import Callable
from typing import Any, TypeAlias

TypeSpec: TypeAlias = int | tuple[tuple[tuple[int, int], ...], int]
Step: TypeAlias = tuple[int, int, int, int, int]
FunctionSpec: TypeAlias = tuple[tuple[Step, ...], tuple[int, ...]]
ViewSpec: TypeAlias = tuple[int, TypeSpec, tuple[ViewSpec, ...], FunctionSpec | None]
# The last three are the name, the source and the LTO-IR.
FoldSpec: TypeAlias = tuple[
    int, TypeSpec, bool, bool, bool, bool, bool, int, FunctionSpec | None, bytes | None, bytes | None, bytes | None
]
# Address, shape, strides, offset.
ArraySpec: TypeAlias = tuple[int, tuple[int, ...], tuple[int, ...] | None, int]
Arguments: TypeAlias = tuple[
    tuple[ArraySpec, ...],
    tuple[tuple[int, int], ...],
    tuple[int, ...] | None,
    tuple[int, ...],
    bytes | int | None,
    tuple[bytes | None, ...] | None,
    int,
    tuple[int, int, bool],
    float,
]

class CudaError(RuntimeError): ...
class CompileError(RuntimeError): ...

class Plan:
    def __init__(
        self,
        algorithm: int,
        exclusive: bool,
        reverse: bool,
        views: tuple[ViewSpec, ...],
        folds: tuple[FoldSpec, ...],
        outputs: tuple[TypeSpec, ...],
        functions: tuple[FunctionSpec | None, tuple[FunctionSpec, ...], FunctionSpec | None],
        /,
    ) -> None: ...
    def outputs(self) -> list[int]: ...
    def accumulator(self, fold: int, /) -> int: ...
    def run(
        self,
        arguments: Arguments,
        device: int,
        stream: int,
        threads: int,
        check: bool,
        /,
        scratch: int = 0,
        scratch_bytes: int = 0,
    ) -> None: ...
    def measure(self, arguments: Arguments, device: int, stream: int, /) -> int: ...
    def compile(self, arguments: Arguments, architecture: int, as_ptx: bool, /) -> str: ...

# Start, end, axis, shape, signature.
PartialFacts: TypeAlias = tuple[int, int, int, list[int], str]

class Partial:
    """It never changes: what would change it gives a new one."""

    def __init__(self, plan: Plan, arguments: Arguments, start_or_bytes: int | bytes | None, /) -> None: ...
    def added(
        self, plan: Plan, arguments: Arguments, device: int, stream: int, threads: int, check: bool, /
    ) -> Partial: ...
    def scanned(
        self, plan: Plan, arguments: Arguments, device: int, stream: int, threads: int, check: bool, /
    ) -> Partial: ...
    def streamed(
        self,
        plan: Plan,
        arguments: Arguments,
        device: int,
        stream: int,
        threads: int,
        chunk_bytes: int,
        progress: Callable[[int, int], object],
        /,
    ) -> Partial: ...
    def merged(self, other: Partial, /) -> Partial: ...
    def result(self, plan: Plan, arguments: Arguments, /) -> None:
        """For this shard only."""
    def presence(self, address: int, count: int, /) -> None: ...
    def save(self) -> bytes: ...
    def facts(self) -> PartialFacts: ...

def inspect(stored: bytes, /) -> PartialFacts: ...

# The key as text; each array, and where its extents and then its strides start among the numbers; the numbers; and
# where the size is among them, or -1.
KeyFacts: TypeAlias = tuple[bytes, list[tuple[Any, int]], list[int], int]

class CachedFunction:
    """One function's way into the cache of bound plans. It has a letter for the role of each parameter."""

    def __init__(self, roles: str, /) -> None: ...
    def run(self, operands: tuple[Any, ...], threads: int, /) -> Any:
        """The result; or NotImplemented, with nothing done, if Python must prepare the call."""
    def describe(self, operands: tuple[Any, ...], /) -> KeyFacts | None: ...
    def store(
        self, operands: tuple[Any, ...], described: KeyFacts, binding: object, for_any_length: bool, /
    ) -> None: ...

def set_key_rules(*rules: Callable[[Any], object]) -> None:
    """Takes `outliner_for`, `parts_of`, `outline_of` and `stream_handle`."""

def use_torch(torch: object, /) -> None: ...
def are_plain_tensors(*tensors: object) -> bool:
    """Whether each is None or an ordinary tensor, and PyTorch has no tracer, mode or transform at work."""

def cached_calls() -> int: ...
def plans_run() -> int:
    """How many times this thread has run a plan."""

def reducers() -> list[tuple[str, int, int, int]]:
    """For each wf_fold_kind: its name, its arity, the fields of its result, and its flags."""

class Memory:
    """On a device, or with -1 on the host."""

    def __init__(self, device: int, size: int, /) -> None: ...
    @property
    def address(self) -> int: ...
    def use_on(self, stream: int, owner: object, /) -> None:
        """It is then freed after the work on that stream, which `owner` keeps alive."""
    def capsule(self, shape: tuple[int, ...], code: int, bits: int, versioned: bool, /) -> object: ...

class DefaultFloatMode:
    """Within it the thread rounds to nearest and keeps subnormals, whatever a library has set."""

    def __enter__(self) -> None: ...
    def __exit__(self, *failure: object) -> None: ...

def read_capsule(
    capsule: object, /
) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, tuple[int, int, int], bool, bool]:
    """The address, shape, strides, (code, bits, lanes), and whether it is read-only, and a copy."""

def current_stream(exchange_api: object, device: int, /) -> int: ...
def device_count() -> int: ...
def current_device() -> int: ...
def device_of(address: int, /) -> int: ...
def cache_counts() -> tuple[int, int]: ...
def follow(device: int, stream: int, earlier: int, /) -> None: ...
def wait(device: int, stream: int, /) -> None: ...
def is_capturing(device: int, stream: int, /) -> bool: ...
def clear(device: int, stream: int, address: int, size: int, /) -> None: ...
def copy(device: int, stream: int, to: int, source: int, size: int, /) -> None: ...
