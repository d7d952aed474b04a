"""Array libraries and devices, behind one face."""

import contextlib
import importlib
import os

import numpy as np
import pytest
from warpfold import _native

KINDS = ["numpy", "torch", "jax", "torch_cuda", "cupy", "jax_cuda"]


def needs(module, gpu=False):
    """With WARPFOLD_TEST_GPU set, nothing that the GPU needs may be skipped; with WARPFOLD_TEST_ALL, nothing else."""
    if module in ("torch", "jax") and not gpu:
        assert module in os.environ.get("PYTEST_CURRENT_TEST", module), "`make test-torch` picks tests by their names"
    if os.environ.get("WARPFOLD_TEST_GPU" if gpu else "WARPFOLD_TEST_ALL"):
        return importlib.import_module(module)
    if gpu and _native.device_count() == 0:
        pytest.skip("no GPU")
    return pytest.importorskip(module)


class Place:
    def __init__(self, kind):
        self.name = kind.removesuffix("_cuda")
        self.on_gpu = kind == "cupy" or kind.endswith("_cuda")
        self.module = needs(self.name, self.on_gpu)

    @contextlib.contextmanager
    def with_numpys_types(self):
        with self.module.enable_x64(True) if self.name == "jax" else contextlib.nullcontext():
            yield self

    def __call__(self, items, dtype=None):
        """A copy of `items` here."""
        items = np.array(items, dtype, order="C")
        if self.name == "torch":
            return self.module.from_numpy(items).to("cuda" if self.on_gpu else "cpu")
        if self.name == "jax":
            with self.module.enable_x64(True):
                return self.module.device_put(items, self.module.devices("gpu" if self.on_gpu else "cpu")[0])
        if self.name == "cupy":
            made = self.module.empty(items.shape, items.dtype)
            made.set(items)
            return made
        return items

    def read(self, result):
        """As NumPy's, after checking that it is of this kind and in this place."""
        if isinstance(result, tuple):
            return tuple(map(self.read, result))
        if self.name == "torch":
            assert result.is_cuda == self.on_gpu
            return result.cpu().numpy()
        if self.name == "jax":
            assert (result.device.platform == "gpu") == self.on_gpu
            return np.asarray(result)
        if self.name == "cupy":
            return result.get()
        assert isinstance(result, np.ndarray | np.generic)
        return np.asarray(result)
