"""Generated code and its caches. These need NVRTC, but no GPU."""

import operator
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warpfold as wf
from warpfold._core import cache
from warpfold._core.call import Execution

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA toolkit")

INTS = np.zeros(9, "i4")


@pytest.mark.parametrize(
    ("op", "expected"), [(operator.add, True), (lambda a, b: b + a, True), (lambda a, b: a + b + 1, False)]
)
def test_only_known_operators_reach_redux(op, expected):
    ptx = wf.explain(INTS, op).ptx("sm_90")
    assert ("redux.sync" in ptx) == expected
    assert ".v4.u32" in ptx


def test_no_product_is_fused_into_a_sum():
    assert "fma" not in wf.explain(np.zeros(9, "f4"), lambda a, b: a * b + a).ptx(80)


def test_names_never_reach_the_code():
    name = "x; } marker_of_a_field"

    def marker_of_a_function(a, b):
        return (a[name] + b[name],)

    assert "marker" not in wf.explain(np.zeros(3, [(name, "f4")]), marker_of_a_function).ptx(90)
    with pytest.raises(ValueError, match="must be a C identifier"):
        wf.explain(INTS, wf.CudaOperator("f(a, b); //", source=""))


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ({"source": "int f(int a, int b) { return a + oops; }"}, r"operator0\.cu\(1\).*oops"),
        ({"source": "float f(float a, float b) { return a + b; }"}, "declared for another type"),
        ({"ltoir": b"not LTO-IR"}, "does not link"),
    ],
)
def test_code_that_does_not_compile_is_shown(code, text):
    with pytest.raises(wf.CompileError, match=text):
        wf.explain(INTS, wf.CudaOperator("f", **code)).compile(90)


def lto_ir(source, folder):
    (folder / "op.cu").write_text(source)
    subprocess.run(
        ["nvcc", "-gencode=arch=compute_75,code=lto_75", "-rdc=true", "--ltoir", "op.cu", "-o", "op.ltoir"],
        cwd=folder,
        check=True,
    )
    return (folder / "op.ltoir").read_bytes()


BLEND = """extern "C" __device__ void blend(const void* a, const void* b, void* out) {
  *(float*)out = *(const float*)a * 0.3f + *(const float*)b;
}"""


def test_lto_ir_is_inlined_and_not_fused(tmp_path):
    ptx = wf.explain(np.zeros(9, "f4"), wf.CudaOperator("blend", ltoir=lto_ir(BLEND, tmp_path))).ptx(90)
    assert "mul.rn.f32" in ptx
    assert "fma" not in ptx
    assert "call" not in ptx


ROWS = np.zeros((2000, 40), "f4")
LONG = np.zeros(100_000, "f4")
KEYS = np.zeros(100_000, "i4")
ROUTES = [
    (lambda: wf.nansum(ROWS[:, ::3], exact=True, where=ROWS[0, ::3] > 0), "axes"),
    (lambda: wf.sum(LONG, exact=True), "exact"),
    (lambda: wf.mean(ROWS[:, :3], axis=1), "short_lines"),
    (lambda: wf.segmented_reduce(wf.gather(ROWS, KEYS), [0, len(KEYS)], "sum"), "segments queue"),
    (lambda: wf.cumsum(ROWS[:100], 0), "scan_columns"),
    (lambda: wf.reduce(ROWS.T, ("minmax", wf.reducers.var(ddof=1)), empty=((0, 0), 1)), "transposed axes"),
    (lambda: wf.sum(np.zeros((4096, 4096), "f4").T), "transposed"),
    (lambda: wf.sum(LONG), "reduce"),
    (lambda: wf.segmented_reduce(wf.gather(ROWS, [0, 1]), wf.iota(2), "argmax"), "segments"),
    (
        lambda: wf.reduce_by_key(
            np.zeros(9, "i2,f2"), wf.zip(INTS, INTS), lambda a, b: (a[0] // b[0], a[1] % 3), (1, 1)
        ),
        "keys",
    ),
    (lambda: wf.cumsum(LONG), "scan_tiles"),
    (lambda: wf.scan(ROWS, lambda a, b: wf.log(wf.exp(a) + wf.exp(b)), 0, axis=1, exclusive=True), "scan_segments"),
    (lambda: wf.reduce_by_index(INTS, INTS, 99, "max", where=INTS > 0, empty=3), "scatter scattered_results"),
    (lambda: wf.reduce_by_index(ROWS, wf.iota(len(ROWS)), len(ROWS), "argmin"), "deal group_offsets"),
    (lambda: wf.groups(KEYS, 9), "count_digits positions"),
    (lambda: wf.rolling(np.zeros(2**17, "f4"), 20, "mean", min_count=1), "roll_stream roll_tiles"),
    (lambda: wf.rolling(ROWS, 700, wf.reducers.skip_nan(("argmax", "skew", "last")), axis=0), "roll_tiles"),
    (lambda: wf.reduce(wf.zip(INTS, LONG[:9]), ("weighted_mean", "covariance", "correlation")), "reduce"),
    (lambda: wf.layer_norm(ROWS, weight=ROWS[0], bias=ROWS[1]), "hold_lines"),
    (
        lambda: wf.reduce_then_transform(ROWS, ("min", "var"), lambda x, t: (x - t[0], t[1]), where=ROWS > 0),
        "hold_lines",
    ),
    (lambda: wf.dot(np.zeros((2000, 1000), "f2"), ROWS[:, :1], axis=0), "axes"),
    (lambda: wf.log_softmax(LONG, offsets=[0, 9]), "walk_lines"),
    (lambda: wf.linear_recurrence(ROWS, ROWS, 0, init=ROWS[0], reverse=True), "walk_lines"),
    (lambda: wf.matmul(np.zeros((40, 3000), "f2"), np.zeros((3000, 40), "f2")), "tile_products join_products"),
    (lambda: wf.matmul(np.zeros((2, 99)), np.zeros((99, 300))), "thin_products"),
    (lambda: wf.matmul(np.zeros((9, 3), "f4"), np.zeros(3, "f4")), "short_products"),
]


def kernels_in(ptx):
    """PTX may declare a kernel before it defines it."""
    return list(dict(re.findall(r"\.entry (\w+?detail\d+([a-z_]+)_kernel\w*)", ptx)).values())


@pytest.mark.parametrize(("call", "kernels"), ROUTES)
def test_each_route_compiles_and_agrees_on_its_arguments_layouts(call, kernels, monkeypatch):
    def compile_too(run, *rest):
        plan = run.call.plan(run.outputs)
        compiled.append(plan.compile(run.call.arguments(((0, 0),) * len(run.outputs), {}), 75, True))
        return launch(run, *rest)

    compiled, launch = [], Execution.launch
    monkeypatch.setattr(cache, "bind", lambda *_: None)  # So that the call goes through `launch`.
    monkeypatch.setattr(Execution, "launch", compile_too)
    call()
    assert set(kernels.split()) <= set(kernels_in(compiled[0]))


def test_the_routes_above_reach_every_kernel():
    """Each kernel is compiled with its own header alone, which no C++ test does."""
    sources = "".join(path.read_text() for path in (Path(__file__).parents[2] / "include").rglob("gpu/*/*.hpp"))
    reached = {name for _, names in ROUTES for name in names.split()}
    only_from_c = {"scan_keys"}  # It shares the header of scan_segments.
    assert set(re.findall(r'name = "([a-z_]+)_kernel"', sources)) == reached | only_from_c


@pytest.mark.parametrize(
    ("shape", "axis", "kernels"),
    [((9,), None, ["reduce"]), ((900, 3), 1, ["short_lines"]), ((3, 10**6), 1, ["axes"]), ((4000, 64), 0, ["axes"])],
)
def test_only_the_kernels_that_a_call_launches_are_compiled(shape, axis, kernels):
    ptx = wf.explain(np.zeros(shape, "f4"), "sum", axis=axis).ptx(90)
    assert kernels_in(ptx) == kernels


def start(folder, *dtypes, **settings):
    """A new process that prints how many modules it compiled, and how many it read."""
    program = (
        "import sys, numpy as np, warpfold as wf\n"
        "for dtype in sys.argv[1:]: wf.explain(np.zeros(3, dtype), lambda a, b: a + b + 1).compile(90)\n"
        "print(*wf._native.cache_counts())"
    )
    environment = {**os.environ, "WARPFOLD_CACHE_DIR": str(folder), **settings}
    return subprocess.Popen(
        [sys.executable, "-c", program, *dtypes], env=environment, stdout=subprocess.PIPE, text=True
    )


def counts(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return tuple(map(int, text.split()))


def test_racing_processes_leave_one_private_entry_and_a_damaged_one_is_rebuilt(tmp_path):
    assert [sum(counts(each)) for each in [start(tmp_path, "i4", "i4") for _ in range(4)]] == [1] * 4
    (entry,) = tmp_path.glob("*/*")
    assert (stat.S_IMODE(entry.stat().st_mode), stat.S_IMODE(entry.parent.stat().st_mode)) == (0o600, 0o700)
    assert counts(start(tmp_path, "i4")) == (0, 1)

    sound = entry.read_bytes()
    for damaged in (sound[:-1000] + bytes([sound[-1000] ^ 1]) + sound[-999:], sound[: len(sound) // 2]):
        entry.write_bytes(damaged)
        assert counts(start(tmp_path, "i4")) == (1, 0)
    assert counts(start(tmp_path, "i4")) == (0, 1)

    assert counts(start(tmp_path, "u4", WARPFOLD_CACHE_BYTES=str(len(sound) * 3 // 2))) == (1, 0)
    (newer,) = tmp_path.glob("*/*")
    assert newer != entry

    entry.parent.chmod(0o777)
    assert counts(start(tmp_path, "u4")) == (1, 0)


def test_a_folder_that_cannot_be_made_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert counts(start(tmp_path / "file/cache", "i4")) == (1, 0)


def ptx_in_new_process(arch, **environment):
    program = f"import numpy as np, warpfold as wf; print(wf.explain(np.zeros(9, 'f4'), 'var').ptx({arch}))"
    done = subprocess.run([sys.executable, "-c", program], env=os.environ | environment, capture_output=True, text=True)
    return done.stdout + done.stderr


def with_driver(version, folder):
    """The environment of a process whose driver only tells its version."""
    source = f"int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", folder / "libcuda.so.1"], input=source, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize(
    ("driver", "text"), [(13000, "release 13"), (12020, "release 12"), (11080, "the driver is for CUDA 11.8")]
)
def test_the_compiler_is_one_whose_code_the_driver_can_load(driver, text, tmp_path):
    assert text in ptx_in_new_process(90, **with_driver(driver, tmp_path))


def test_a_gpu_that_nvrtc_does_not_know_gets_ptx_and_an_old_one_is_refused():
    assert ".target sm_90" in ptx_in_new_process(120, WARPFOLD_CUDA_MAJOR="12")
    with pytest.raises(wf.CudaError, match="sm_70, but must be sm_75"):
        wf.explain(INTS, "sum").compile(70)


def test_every_route_compiles_with_cuda_12():
    command = [sys.executable, "-m", "pytest", __file__, "-k", "each_route or does_not_compile"]
    subprocess.run(command, env=os.environ | {"WARPFOLD_CUDA_MAJOR": "12"}, check=True)
