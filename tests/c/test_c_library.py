"""libwarpfold as a C programmer gets it: installed, and found by pkg-config or CMake. `make wheel` has built it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from warpfold import _native

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/from_c.c"
PRINTED = "CPU: the sum is 0x1.62e442p-1, and the least item -0.5 at 1"


def run(*command, **environment):
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", ROOT / "build/python", "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def flags(prefix):
    (folder,) = prefix.rglob("pkgconfig")
    return [
        *run("pkg-config", "--cflags", "--libs", "warpfold", PKG_CONFIG_PATH=str(folder)).split(),
        f"-Wl,-rpath,{folder.parent}",
    ]


def test_the_example_builds_as_strict_c(prefix):
    run("gcc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", EXAMPLE, *flags(prefix), "-o", prefix / "out")
    assert run(prefix / "out").splitlines()[0] == PRINTED


def test_the_documented_example_runs(prefix):
    snippet = re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)[1]
    (prefix / "main.c").write_text(f"""
        #include <stdio.h>
        #include <warpfold/warpfold.h>
        int main(void) {{
          float items[] = {{1, 2, 4}}, total[1];
          int n = 3, on_gpu = 0;
          void* stream = NULL;
          {snippet}
          printf("%g", *total);
        }}""")
    run("gcc", "-std=c99", "-Wall", "-Werror", prefix / "main.c", *flags(prefix), "-o", prefix / "out")
    assert run(prefix / "out") == "7"


def test_cmake_finds_it(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user LANGUAGES C)
        find_package(warpfold REQUIRED)
        add_executable(user {EXAMPLE})
        target_link_libraries(user PRIVATE warpfold::c)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/user").splitlines()[0] == PRINTED


def test_it_needs_no_cuda_library_and_exports_only_its_own_names(prefix):
    (library,) = prefix.rglob("libwarpfold.so")
    assert not any(name in run("ldd", library) for name in ("libcuda", "libnv"))
    names = [line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", library).splitlines()]
    assert "wf_plan_run" in names
    assert [name for name in names if not name.startswith("wf_")] == []


def test_it_agrees_with_the_templates(prefix):
    source = ["-std=c++20", f"-I{ROOT / 'tests'}", *Path(__file__).parent.glob("*.cpp")]
    run("g++", *source, *flags(prefix), "-lgmock_main", "-lgmock", "-lgtest", "-o", prefix / "out")
    assert "PASSED" in run(prefix / "out", "--gtest_filter=" + ("*" if _native.device_count() else "-Gpu/*"))
