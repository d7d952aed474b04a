"""Finds NVRTC and nvJitLink in NVIDIA's wheels, where the system's loader does not look."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
from pathlib import Path


@functools.cache
def preload(name: str) -> None:
    """The C library then finds each version by its name, and chooses one. A copy that is already loaded wins."""
    wheels = importlib.util.find_spec("nvidia")
    for major, folder in ((13, "cu13"), (12, {"nvrtc": "cuda_nvrtc", "nvJitLink": "nvjitlink"}[name])):
        try:
            ctypes.CDLL(f"lib{name}.so.{major}", os.RTLD_NOLOAD)
        except OSError:
            for root in (wheels.submodule_search_locations or ()) if wheels else ():
                files = Path(root, folder, "lib")
                for file in [*files.glob(f"lib{name}-builtins.so.{major}*"), *files.glob(f"lib{name}.so.{major}")]:
                    ctypes.CDLL(str(file))
