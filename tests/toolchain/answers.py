"""The table of answers and the statistics' known values, in each kind of build. It is too slow for `make test`."""

import re
from pathlib import Path

import pytest
from toolchain import ROOT, run

SOURCE = ["-std=c++20", f"-I{ROOT / 'include'}", f"-I{ROOT / 'tests'}", ROOT / "tests/answers/answers_test.cpp"]
LIBRARIES = ["-lgmock_main", "-lgmock", "-lgtest"]
BOLDEST = ["-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"]


def passes(*command):
    return "[  PASSED  ] 1 test" in run(*command)


@pytest.mark.parametrize(
    "command",
    [["g++", *BOLDEST], ["clang++", *BOLDEST], ["g++", "-O2", "-D__builtin_cpu_supports(feature)=0"]],
    ids=["g++", "clang", "narrow_vectors_and_one_thread"],
)
def test_on_this_cpu(tmp_path, command):
    run(*command, *SOURCE, *LIBRARIES, "-o", tmp_path / "out")
    assert passes(tmp_path / "out")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_statistics_keep_their_known_values(tmp_path, compiler):
    source = [*SOURCE[:-1], ROOT / "tests/statistics/formulas_test.cpp"]
    run(compiler, *BOLDEST, "-Wall", "-Wextra", "-Werror", *source, *LIBRARIES, "-o", tmp_path / "out")
    assert re.search(r"PASSED.* [1-9]\d* tests", run(tmp_path / "out"))


def test_on_aarch64(tmp_path):
    test, mock = Path("/usr/src/googletest/googletest"), Path("/usr/src/googletest/googlemock")
    folders = [f"-I{folder}" for root in (test, mock) for folder in (root, root / "include")]
    sources = [test / "src/gtest-all.cc", mock / "src/gmock-all.cc", mock / "src/gmock_main.cc"]
    run("aarch64-linux-gnu-g++", "-O2", "-fopenmp", *folders, *SOURCE, *sources, "-o", tmp_path / "out")
    assert passes("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "out")


@pytest.mark.parametrize("part", range(10))
@pytest.mark.parametrize("row", [None, 0, 1, 2])
def test_on_the_gpu_with_each_tuning_row(tmp_path, row, part):
    forced = [] if row is None else [f"-DWARPFOLD_TUNING_ROW={row}"]
    run(
        "nvcc",
        "-arch=native",
        "-x",
        "cu",
        "-DPARTS=10",
        f"-DPART={part}",
        *forced,
        *SOURCE,
        *LIBRARIES,
        "-o",
        tmp_path / "out",
    )
    assert passes(tmp_path / "out")
