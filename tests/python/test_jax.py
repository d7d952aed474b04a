"""Results that JAX can use, with 64-bit types off as they are by default."""

import os
import subprocess
import sys

import pytest
import warpfold as wf
from places import Place, needs


@pytest.fixture(params=["jax", "jax_cuda"])
def on(request):
    return Place(request.param)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "argmax", "max"])
@pytest.mark.parametrize("dtype", ["i4", "u1", "?", "f4"])
def test_results_have_jaxs_own_types(on, name, dtype):
    x = on([1, 3, 2], dtype)
    found, expected = getattr(wf, name)(x), getattr(on.module.numpy, name)(x)
    assert (found.dtype, found.device) == (expected.dtype, expected.device)
    assert on.module.numpy.allclose(found, expected)


def test_indices_can_be_used(on):
    x = on([1, 3, 2], "f4")
    assert x[wf.argmax(x)] == x[wf.reduce(x, "argmax").index] == x[wf.Partial("argmax").add(x).result().index] == 3
    plan = wf.groups(on([1, 0, 1], "i4"))
    assert (x[plan.order].tolist(), wf.reduce_by_index(x, None, plan, "sum").tolist()) == ([3, 1, 2], [3, 3])


def test_a_result_that_int32_cannot_hold_is_refused(on):
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        wf.sum(on([2**30] * 4, "i4"))


def test_results_are_on_the_inputs_device():
    needs("jax")
    program = """
import jax, warpfold as wf
x = jax.device_put(jax.numpy.ones(3), jax.devices()[1])
assert wf.sum(x).device == wf.cumsum(x).device == wf.Partial("sum").add(x).result().device == jax.devices()[1]
"""
    two = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | two, check=True)
