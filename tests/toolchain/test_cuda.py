"""What nvcc and NVRTC make of the kernels. None of it needs a GPU."""

import ctypes
import os
import re
import shutil
from pathlib import Path

import pytest
from toolchain import ROOT, compile_command, needs_nvcc, run

pytestmark = needs_nvcc

OWN_PLUS = "struct own { __host__ __device__ int operator()(int a, int b) const { return a + b; } };\n"


def reduction(item, op, name="f"):
    return f"auto {name}({item}* p, long n) {{ return wf::reduce(wf::gpu{{}}, wf::range(p, n), {op}{{}}); }}\n"


def ptx_of(folder, source, architecture):
    assert run(*compile_command(folder, "nvcc", source, "-ptx", f"-arch=sm_{architecture}")) == ""
    return (folder / "out").read_text()


@pytest.mark.parametrize(
    ("op", "architecture", "expected"),
    [("wf::plus", 80, True), ("std::plus<>", 90, True), ("own", 90, False), ("wf::plus", 75, False)],
)
def test_only_known_integer_operators_reach_redux(tmp_path, op, architecture, expected):
    ptx = ptx_of(tmp_path, OWN_PLUS + reduction("int", op), architecture)
    assert ("redux.sync" in ptx) == expected
    assert ".v4.u32" in ptx


def test_reducers_reach_their_packed_instructions(tmp_path):
    ptx = ptx_of(tmp_path, reduction("signed char", "wf::sum") + reduction("float", "wf::argmax"), 90)
    assert "dp4a" in ptx
    assert "max.NaN.f32" in ptx


@pytest.mark.parametrize("architecture", [75, 80, 86, 89, 90, 100, 120])
def test_compiles_without_warnings(tmp_path, architecture):
    source = reduction("signed char", "wf::argmax")
    if architecture in (75, 120):
        source += (
            "void g(int* p) { wf::reduce_by_key(wf::gpu{}, wf::range(p, 9), wf::range(p, 9), p, p, p, wf::sum{}); }"
            "void h(int* p) { wf::exclusive_scan(wf::gpu{}, wf::range(p, 9), p, wf::sum{}); }"
            "void i(float* p) { wf::reduce_by_index(wf::gpu{}, wf::range(p, 9), wf::iota(9), 9, p, wf::sum{}); }"
            "void j(float* p) { wf::partial<float, wf::sum>().add_streamed(wf::gpu{}, wf::range(p, 9)); }"
            + reduction("double", "wf::exact_sum", "e")
            + reduction("float", "wf::logsumexp", "l")
        )
    assert run(*compile_command(tmp_path, "nvcc", source, "-cubin", f"-arch=sm_{architecture}")) == ""


def test_a_machine_without_a_gpu_gets_a_typed_error(tmp_path):
    source = """
    #include <cstdio>
    int main() {
      try { return wf::reduce(wf::gpu{}, wf::iota(9), wf::sum{}); }
      catch (const wf::no_device& error) { std::puts(error.what()); }
      return wf::reduce(wf::cpu{}, wf::iota(9), wf::sum{}) == 36 ? 0 : 1;
    }"""
    run(*compile_command(tmp_path, "nvcc", source))
    assert "no usable GPU" in run(tmp_path / "out", env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})


def nvrtc_ptx(source, *flags):
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    nvrtc = ctypes.CDLL(next(toolkit.glob("lib*/libnvrtc.so*")))
    program = ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0

    def fetch(part):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{part}")(program, text)
        return text.value.decode()

    options = [b"-std=c++20", b"-default-device", b"-arch=compute_90", f"-I{ROOT / 'include'}".encode(), *flags]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    assert status == 0, fetch("ProgramLog")
    return fetch("PTX")


def test_kernel_headers_compile_under_nvrtc():
    ptx = nvrtc_ptx((Path(__file__).parent / "nvrtc_kernels.cuh").read_text())
    assert len(set(re.findall(r"\.entry (\w+)", ptx))) == 14
    assert "redux.sync" in ptx


def test_exact_sums_compile_under_nvrtc_with_128_bit_integers():
    source = """
    #include <warpfold/fold/bind.hpp>
    #include <warpfold/gpu/reduce/exact_kernel.hpp>
    namespace warpfold::detail {
    using input = span_view<const double>;
    using exact = fold_t<double, none, exact_sum>;
    __device__ auto kernel = exact_kernel<input, double*, exact>;
    }"""
    assert ".entry" in nvrtc_ptx(source, b"--device-int128")


# Sizes and alignments of structs whose first member is a byte, on which nvcc's optimiser is apt to crash.
BYTE_STRUCTS = [(1, 1), (2, 1), (3, 1), (5, 1), (6, 2), (12, 4), (16, 1), (24, 8), (33, 1)]
BYTES = """
template <int Size, int Alignment> struct alignas(Alignment) bytes { unsigned char each[Size]; };
struct add_bytes {
  template <class T> __host__ __device__ T operator()(T a, T b) const {
    for (int i = 0; i < sizeof(T); ++i) ((unsigned char*)&a)[i] += ((unsigned char*)&b)[i];
    return a;
  }
};
"""


@pytest.mark.parametrize("item", ["uchar3", *(f"bytes<{size}, {alignment}>" for size, alignment in BYTE_STRUCTS[::2])])
def test_structs_of_bytes_compile_under_nvcc(tmp_path, item):
    source = f"""{BYTES}
    void f({item}* p, int* n) {{
      const auto x = wf::range(p, 99);
      const auto op = wf::or_else(add_bytes{{}}, {item}{{}});
      wf::inclusive_scan(wf::gpu{{}}, x, p, op);
      wf::segmented_reduce(wf::gpu{{}}, x, wf::range(n, 9), p, op);
      wf::reduce_by_key(wf::gpu{{}}, wf::range(n, 99), wf::strided(p, {{99, 2}}), n, p, n, op);
    }}"""
    assert "ld.global" in ptx_of(tmp_path, source, 90)


@pytest.mark.parametrize(("size", "alignment"), BYTE_STRUCTS[1::2])
def test_structs_of_bytes_compile_under_nvrtc(size, alignment):
    source = f"""
    #include <warpfold/fold/bind.hpp>
    #include <warpfold/gpu/axes/kernel.hpp>
    #include <warpfold/gpu/keys/kernel.hpp>
    #include <warpfold/gpu/scan/tiles_kernel.hpp>
    {BYTES}
    namespace warpfold::detail {{
    using item = bytes<{size}, {alignment}>;
    using job = segment_job<span_view<const item>, one_line, item*, fold_t<item, item, add_bytes>>;
    __device__ auto axes = axes_kernel<job, even_segments, in_vectors>;
    using offsets = listed_segments<zip_view<span_view<const int>, span_view<const int>>>;
    __device__ auto segments = segments_kernel<job, offsets>;
    __device__ auto keys = keys_kernel<job, keyed<span_view<const int>, none>, int*, int*>;
    __device__ auto scan = scan_tiles_kernel<scan_job<job, false>>;
    }}"""
    kernels = set(re.findall(r"\.entry \w*?\d+([a-z_]+)_kernelI", nvrtc_ptx(source)))
    assert kernels >= {"axes", "segments", "keys", "scan_tiles"}


def test_the_drivers_constants_are_those_of_cuda_h(tmp_path):
    source = ROOT / "tests/toolchain/driver_constants.cpp"
    run(
        "nvcc",
        "-std=c++20",
        "-cudart=none",
        f"-I{ROOT / 'include'}",
        f"-I{ROOT / 'src'}",
        source,
        "-o",
        tmp_path / "out",
    )
    run(tmp_path / "out")
