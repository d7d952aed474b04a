"""Misuse gets a short error that says what to do, and never a kernel that silently does nothing."""

import re

import pytest
from toolchain import attempt, compile_command, needs_nvcc

TYPES = """
struct point { int x; };
struct big { int lanes[6144]; };
struct first { template <class T> WARPFOLD_HOST_DEVICE T operator()(T a, T) const { return a; } };
struct unset { float x; unset() {} unset operator+(unset) const; };
struct unfinished { int lift(float, long) const; int combine(int, int) const; };
"""


def errors_of(folder, compiler, body, *flags, declarations=""):
    source = f"{TYPES}{declarations}\nvoid f(float* p, int* n) {{ auto x = wf::range(p, 3); {body}; }}"
    done = attempt(*compile_command(folder, compiler, source, *flags))
    assert done.returncode != 0, "it compiled"
    return re.findall(r"error[: ].*", done.stdout), done.stdout


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("wf::reduce(wf::cpu{}, x, 0.0, [](double t, float v) { return t + v * v; })", "warpfold::transform"),
        ("wf::reduce(wf::cpu{}, x, [](point a, point) { return a; })", "cannot be called"),
        ("wf::reduce(wf::cpu{}, x, [](float, float) {})", "to give a value"),
        ("wf::reduce(wf::cpu{}, x, std::minus<>{})", "must be associative"),
        ("wf::inclusive_scan(wf::cpu{}, x, p, 1.0F, std::divides<float>{})", "must be associative"),
        ("wf::reduce(wf::cpu{}, x, wf::fuse(wf::sum{}, std::less<>{}))", "must be associative"),
        ("wf::segmented_reduce(wf::cpu{}, wf::range((unset*)p, 3), wf::range(n, 2), (unset*)p, wf::sum{})", "may be 0"),
        ("wf::reduce(wf::cpu{}, x, wf::bit_or{})", "cannot be called"),
        ("wf::reduce(wf::cpu{}, x, unfinished{})", "finish(state)"),
        ("wf::reduce(wf::cpu{}, x, 0.0F, wf::argmax{})", "take an init"),
        ("wf::reduce(wf::cpu{}, x, wf::or_else(wf::argmax{}, 0))", "or_else does not convert"),
        ("wf::reduce(wf::cpu{}, wf::range((point*)p, 3), wf::sum{})", "two accumulators"),
        ("wf::reduce(wf::cpu{}, wf::range(p, wf::device_value(n), 3), first{})", "may be 0"),
        ("wf::reduce_into(wf::cpu{}, x, (const float*)p, wf::sum{})", "cannot be written"),
        ("wf::gather(x, x)", "must be integers"),
        ("wf::segmented_reduce(wf::cpu{}, x, wf::range(n, 2), p, first{})", "may be 0"),
        ("wf::reduce_axes(wf::cpu{}, x, {0}, p, wf::sum{})", "warpfold::strided"),
        ("wf::reduce_by_key(wf::cpu{}, wf::range((point*)p, 3), x, (point*)p, p, n, wf::sum{})", "compare_by"),
        ("wf::exclusive_scan(wf::cpu{}, x, p, first{})", "may be 0"),
        ("wf::inclusive_scan_axis(wf::cpu{}, x, 0, p, wf::sum{})", "warpfold::strided"),
        ("wf::zip(x, std::vector<int>(3))", "name it first"),
        ("wf::reduce(wf::cpu{}, wf::range((point*)p, 3), wf::var{})", "not for these types"),
        ("wf::reduce(wf::cpu{}, x, wf::fuse(wf::sum{}, wf::dot{}))", "zip of two"),
        ("wf::reduce(wf::cpu{}, wf::zip(x, x), wf::exact_sum{})", "not for these types"),
        ("wf::reduce(wf::cpu{}, x, wf::accumulate_as<int>(wf::exact_sum{}))", "gives a float"),
        ("wf::reduce(wf::cpu{}, x, 0.0F, wf::fuse(wf::sum{}))", "take an init"),
        ("wf::reduce(wf::cpu{}, wf::zip(x, x), wf::each(wf::sum{}))", "each of its fields"),
        ("wf::reduce(wf::cpu{}, x, wf::skip_nan(first{}))", "may leave no item"),
        ("wf::reduce(wf::cpu{}, wf::range((point*)p, 3), wf::skip_nan(wf::count{}))", "takes numbers"),
        ("wf::reduce(wf::cpu{}, wf::masked(x, wf::range(n, 3)), first{})", "under a mask"),
        ("wf::masked(x, wf::range((point*)p, 3))", "bools or integers"),
    ],
)
def test_misuse_gives_one_short_error(tmp_path, call, advice):
    errors, output = errors_of(tmp_path, "g++", f"(void){call}", "-fsyntax-only")
    assert len(errors) == 1, output
    assert advice in errors[0]
    assert len(output.splitlines()) < 25, output


@needs_nvcc
@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("wf::reduce(wf::gpu{}, x, [] __device__(float a, float b) { return a + b; })", "trailing return type"),
        ("wf::transform(x, [] __device__(float a) { return a; })", "trailing return type"),
        ("wf::reduce(wf::cpu{}, x, [] __device__(float a, float b) -> float { return a; })", "cannot run on the CPU"),
        ("wf::reduce(wf::gpu{}, wf::range((big*)p, 3), first{})", "1 KiB"),
        ("wf::reduce(wf::gpu{}, x, static_cast<float (*)(float, float)>(nullptr))", "function pointer"),
    ],
)
def test_gpu_misuse_says_what_would_work(tmp_path, call, advice):
    errors, output = errors_of(tmp_path, "nvcc", f"(void){call}", "-c", "--extended-lambda")
    assert advice in errors[0], output


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("wf::async::reduce(point{}, p, p + 3)", "not implemented for the specified system"),
        ("wf::async::reduce_into(point{}, x, p)", "not implemented for the specified system"),
        ("wf::async::reduce(wf::transform(x, [](float a) { return a; }))", "do not say where their items are"),
        ("wf::async::reduce(std::vector<int>(3))", "temporary would be gone"),
        ("wf::async::reduce(std::array{1, 2})", "temporary would be gone"),
        ("wf::async::reduce(std::list<int>().begin(), std::list<int>().end())", "must be a random-access range"),
        ("wf::async::reduce(wf::cpu{}, wf::gather(x, wf::range(n, 2)), first{})", "pass an init"),
    ],
)
def test_misuse_of_futures_gets_one_error(tmp_path, call, advice):
    headers = "#include <array>\n#include <list>"
    errors, output = errors_of(tmp_path, "g++", f"(void){call}", "-fsyntax-only", declarations=headers)
    assert len(errors) == 1, output
    assert advice in errors[0]


def test_a_future_cannot_be_ignored_by_accident(tmp_path):
    errors, output = errors_of(tmp_path, "g++", "wf::async::reduce(p, p + 3)", "-fsyntax-only", "-Werror")
    assert "nodiscard" in errors[0], output


@needs_nvcc
@pytest.mark.parametrize(
    ("header", "call", "advice"),
    [
        ("warpfold/cccl.hpp", "wf::async::reduce_into(d, d + 3, p)", "on the host and the other on the device"),
        ("warpfold/cccl.hpp", "wf::reduce(wf::gpu{}, x, cuda::std::minus<>{})", "must be associative"),
        ("warpfold/compat/cub.cuh", "wf::cub::DeviceReduce::Reduce(p, p, 3, wf::cub::Division{}, 1)", "be associative"),
        ("new", "wf::async::reduce(d, d + 3)", "include <warpfold/cccl.hpp>"),
    ],
)
def test_misuse_of_cccl_says_what_would_work(tmp_path, header, call, advice):
    declarations = f"#include <thrust/device_ptr.h>\n#include <{header}>\nthrust::device_ptr<float> d;"
    errors, output = errors_of(tmp_path, "nvcc", f"(void){call}", "-c", declarations=declarations)
    assert advice in errors[0], output


@needs_nvcc
@pytest.mark.parametrize(
    ("declarations", "call"),
    [
        ("struct op { float operator()(float a, float) const { return a; } };", "wf::reduce(wf::gpu{}, x, op{})"),
        (
            "struct op { float operator()(float a, float) const { return a; } };",
            "wf::reduce(wf::gpu{}, x, wf::fuse(wf::count{}, op{}))",
        ),
        ("point operator+(point a, point);", "wf::reduce(wf::gpu{}, wf::range((point*)p, 3), std::plus<>{})"),
        (
            "int operator*(point, point); auto y = wf::range((point*)0, 3);",
            "wf::reduce(wf::gpu{}, wf::transform(wf::zip(y, y), std::multiplies<>{}), wf::sum{})",
        ),
        (
            "point operator+(point, point);"
            "__global__ void k(point (&a)[2]) { a[0] = wf::thread_reduce(a, wf::sum{}); }",
            "x",
        ),
        (
            "struct op { float operator()(float a) const { return a; } };",
            "wf::reduce(wf::gpu{}, wf::transform(x, op{}), wf::sum{})",
        ),
    ],
)
def test_host_only_code_cannot_reach_a_kernel(tmp_path, declarations, call):
    errors, output = errors_of(tmp_path, "nvcc", f"(void){call}", "-c", declarations=declarations)
    assert "__host__ function" in errors[0], output
