"""PyTorch, CuPy, JAX, and anything else that offers DLPack or the CUDA array interface. None is ever imported here."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .. import _native
from .array import DLPACK_TYPES, HOST, LEGACY_STREAM, Array, Library, Outline, Shape, in_items
from .recording import is_recorded
from .types import BY_NAME, Element, Record, Scalar, element_of, scalar_named


def refuse_tangent(tensor: Any) -> None:
    """Code that runs below autograd, as the rules of `fixed_order` do, may not ask, and need not."""
    torch = sys.modules["torch"]
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality):
        return
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(
            "warpfold: the tensor has a forward-mode tangent, and only reverse-mode gradients are supported"
        )


class Torch(Library):
    unordered = False

    def __init__(self) -> None:
        self.torch = torch = sys.modules["torch"]
        self.dtypes = {scalar: getattr(torch, name) for name, scalar in BY_NAME.items() if hasattr(torch, name)}
        self.scalars = {dtype: scalar for scalar, dtype in self.dtypes.items()}
        self.strided = torch.strided
        self.exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        if self.exchange_api is not None:
            _native.use_torch(torch)

    def current_stream(self, device: int) -> int:
        if self.exchange_api is not None:
            return _native.current_stream(self.exchange_api, device) or LEGACY_STREAM
        return self.torch.cuda.current_stream(device).cuda_stream or LEGACY_STREAM

    def _check_storage(self, array: Any) -> None:
        """A tensor with none gives its offset as its address."""
        try:
            storage = array.untyped_storage()
            held = storage.nbytes() if storage.device == array.device and storage.data_ptr() else 0
        except RuntimeError:
            held = -1
        steps = zip(array.shape, array.stride(), strict=True)
        last = array.storage_offset() + sum((extent - 1) * step for extent, step in steps)
        if held < 0 or (0 not in array.shape and (last + 1) * array.element_size() > held):
            raise TypeError(
                f"warpfold: the {type(array).__name__} has no storage that holds its items: it wraps other tensors, is "
                "inside a torch.func transform, or its storage was freed; pass a plain one, such as a DTensor's "
                "to_local()"
            )

    def borrow(self, array: Any, stream: int | None) -> Array:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise TypeError(
                "warpfold: the tensor requires grad, and this call has no gradient; pass tensor.detach(), "
                "or use an operator of warpfold.torch"
            )
        if is_recorded():
            raise TypeError(
                "warpfold: PyTorch is recording a graph, which would leave this call out; use an operator of "
                "warpfold.torch, or torch.compile"
            )
        if array.layout is not self.strided or array.is_nested or not (array.is_cuda or array.is_cpu):
            raise TypeError(
                f"warpfold: the tensor is {'nested' if array.is_nested else array.layout} on {array.device}; "
                "pass a dense one, on the CPU or CUDA"
            )
        self._check_storage(array)
        refuse_tangent(array)
        element = self.scalars.get(array.dtype) or scalar_named(str(array.dtype))
        if is_copy := array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
        device = array.get_device()
        ready = LEGACY_STREAM if device == HOST else self.current_stream(device)
        return Array(
            self, array, array.data_ptr(), tuple(array.shape), array.stride(), element, device, ready, False, is_copy
        )

    def empty(self, shape: Shape, element: Element, device: int) -> tuple[Any, int]:
        if isinstance(element, Record):
            raise TypeError(
                "warpfold: a tensor cannot hold structs; return a tuple, which gives a tensor for each field"
            )
        made = self.torch.empty(shape, dtype=self.dtypes[element], device="cpu" if device == HOST else device)
        return made, made.data_ptr()

    def outline(self, array: Any) -> None:
        """The native module reads the tensors that it can."""

    def first_rows(self, made: Any, rows: int) -> Any:
        return made[:rows].clone()

    def assign(self, out: Any, made: Any) -> None:
        out.copy_(made)

    def written(self, out: Any) -> None:
        self.torch.autograd.graph.increment_version(out)


def _strided(
    library: Library,
    owner: Any,
    address: int,
    shape: Shape,
    strides: Shape | None,
    dtype: Any,
    device: int,
    stream: int,
) -> Array:
    """From strides in bytes."""
    element = element_of(dtype)
    steps = strides and in_items(strides, shape, dtype.itemsize)
    if (strides and steps is None) or not (dtype == element.dtype if isinstance(element, Record) else dtype.isnative):
        raise ValueError(
            f"warpfold: the GPU array of {dtype} with strides {strides} is byte-swapped, or its items or fields "
            "are not aligned; copy it to a native, aligned dtype"
        )
    return Array(library, owner, address, shape, steps, element, device, stream)


class CuPy(Library):
    unordered = False

    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def borrow(self, array: Any, stream: int | None) -> Array:
        device = array.device.id
        ready = self.cupy.cuda.get_current_stream(device).ptr or LEGACY_STREAM
        return _strided(self, array, array.data.ptr, array.shape, array.strides, array.dtype, device, ready)

    def empty(self, shape: Shape, element: Element, device: int) -> tuple[Any, int]:
        if self.cupy.cuda.runtime.getDevice() != device:
            with self.cupy.cuda.Device(device):
                return self.empty(shape, element, device)
        made = self.cupy.empty(shape, element.dtype)
        return made, made.data.ptr

    def outline(self, array: Any) -> Outline:
        data, dtype = array.data, array.dtype
        stream = self.cupy.cuda.get_current_stream(data.device_id).ptr
        return data.ptr, array.shape, array.strides, dtype.itemsize, data.device_id, stream, True, dtype, None

    def first_rows(self, made: Any, rows: int) -> Any:
        with made.device:
            return made[:rows] if made.dtype.names else made[:rows].copy()

    def assign(self, out: Any, made: Any) -> None:
        with out.device:
            out[...] = made


class DLPack(Library):
    def borrow(self, array: Any, stream: int | None) -> Array:
        kind, device = map(int, array.__dlpack_device__())
        on_gpu = kind in (2, 13)  # CUDA's device and managed memory.
        if not on_gpu and kind not in (1, 3):
            raise TypeError(f"warpfold: the array is on a device of DLPack type {kind}; pass one on the CPU or CUDA")
        ready = stream or LEGACY_STREAM
        options = {"stream": ready} if on_gpu else {}
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            capsule = array.__dlpack__(**options)
        address, shape, strides, dtype, read_only, is_copy = _native.read_capsule(capsule)
        element: Scalar = DLPACK_TYPES.get(dtype) or scalar_named(f"with DLPack's code {dtype[0]} and {dtype[1]} bits")
        # CuPy divides a negative stride as if it were unsigned.
        size = element.storage.itemsize
        strides = strides and tuple(((step * size + 2**63) % 2**64 - 2**63) // size for step in strides)
        place = device if on_gpu else HOST
        return Array(self, (capsule, array), address, shape, strides, element, place, ready, read_only, is_copy)

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        source = like.owner[1] if like else None
        if source is not None and hasattr(source, "__array_namespace__") and isinstance(made.element, Scalar):
            return source.__array_namespace__().from_dlpack(made)
        return made


class Jax(DLPack):
    def __init__(self) -> None:
        self.jax = sys.modules["jax"]
        if not hasattr(self.jax, "enable_x64"):
            raise TypeError(f"warpfold: JAX is at version {self.jax.__version__}, and must be 0.8 or later")

    def borrow(self, array: Any, stream: int | None) -> Array:
        if isinstance(array, self.jax.core.Tracer):
            raise TypeError("warpfold: a JAX tracer has no memory; call this outside jit, vmap and grad")
        made = super().borrow(array, stream)
        made.read_only = True
        return made

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        """JAX cannot use 64-bit results unless they are enabled, so they are narrowed, but for a 64-bit input's."""
        if like is None or not isinstance(made.element, Scalar):
            return made
        source, usable = like.owner[1], self.jax.dtypes.canonicalize_dtype
        wanted = usable(made.element.dtype) if usable(source.dtype) == source.dtype else made.element.dtype
        with self.jax.enable_x64(True):
            result = self.jax.device_put(self.jax.numpy.from_dlpack(made), source.device)
            narrow = result.astype(wanted)
            if wanted != result.dtype and wanted.kind in "iu" and (narrow != result).any():
                raise OverflowError(
                    f"warpfold: a result does not fit {wanted}; set jax_enable_x64, to get {result.dtype}"
                )
        return narrow


class CudaArrayInterface(Library):
    def borrow(self, array: Any, stream: int | None) -> Array:
        given = array.__cuda_array_interface__
        address, read_only = given["data"]
        shape, strides = tuple(given["shape"]), given.get("strides")
        device = _native.device_of(address)
        made = _strided(
            self,
            array,
            address,
            shape,
            strides and tuple(strides),
            _described(given),
            _native.current_device() if device == HOST else device,
            given.get("stream") or stream or LEGACY_STREAM,
        )
        made.read_only = read_only
        if given.get("mask") is not None:
            made.mask = self.borrow(given["mask"], stream)
        return made


def _described(interface: dict[str, Any]) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(interface["typestr"])
    if dtype.kind == "V" and any(field[0] for field in interface.get("descr", ())):
        return np.lib.format.descr_to_dtype(interface["descr"])
    return dtype
