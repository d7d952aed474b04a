"""Each test that takes `place` runs on NumPy, and on the GPU where there is one."""

import os

import pytest
from hypothesis import HealthCheck, settings
from places import KINDS, Place

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(params=["numpy", "cupy"])
def place(request):
    return Place(request.param)


@pytest.fixture(params=KINDS)
def any_place(request):
    with Place(request.param).with_numpys_types() as place:
        yield place


@pytest.fixture(params=["torch_cuda", "cupy", "jax_cuda"])
def gpu_place(request):
    with Place(request.param).with_numpys_types() as place:
        yield place
