"""Finds NVRTC and nvJitLink in NVIDIA's wheels, where the system's loader does not look."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
from pathlib import Path


@functools.cache
def preload(name: str) -> None:
    """Once it is loaded, the C library finds it by its name alone. A copy that is already loaded wins."""
    try:
        ctypes.CDLL(f"lib{name}.so.13", os.RTLD_NOLOAD)
    except OSError:
        wheels = importlib.util.find_spec("nvidia")
        for root in (wheels.submodule_search_locations or ()) if wheels else ():
            folder = Path(root) / "cu13/lib"
            for file in [*folder.glob(f"lib{name}-builtins.so.13*"), *folder.glob(f"lib{name}.so.13")]:
                ctypes.CDLL(str(file))
