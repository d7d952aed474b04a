"""Plants one bug at a time in a copy of the kernels, and expects a test on the emulator to catch it."""

import shutil

import pytest
from toolchain import ROOT, attempt, run

# The header, its text, what replaces the first of that, and a test file that `make test` runs on the emulator.
BUGS = {
    "no_barrier_between_warps": (
        "warp/range",
        "  simt::block_barrier();\n\n  if (warp == 0)",
        "  if (warp == 0)",
        "reduce/order",
    ),
    "no_barrier_in_the_sort": (
        "groups/sort_kernels",
        "place_digits();\n    simt::block_barrier();",
        "place_digits();",
        "reduce/groups",
    ),
    "lanes_swap_operands": (
        "warp/warp",
        "detail::join(held, right, steps)",
        "detail::join(right, held, steps)",
        "reduce/order",
    ),
    "lane_groups_swap_operands": (
        "warp/lane_groups",
        "detail::join(held, right, steps)",
        "detail::join(right, held, steps)",
        "reduce/rows",
    ),
    "a_tile_takes_an_item_too_many": (
        "warp/range",
        "end - at >= Shape::tile_items",
        "end - at >= Shape::tile_items - 1",
        "reduce/order",
    ),
    "a_sort_tile_ends_an_item_late": (
        "groups/sort_kernels",
        "left > (sort_tuning::rounds - 1)",
        "left >= (sort_tuning::rounds - 1)",
        "reduce/groups",
    ),
    "a_scan_loses_a_tile": (
        "scan/plan",
        "tiles = divide_up(length, tile",
        "tiles = divide_up(length + (length > 1 ? -1 : 0), tile",
        "scan/flat",
    ),
}
EMULATOR = ROOT / "tests/emulator"


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    library = tmp_path_factory.mktemp("emulator") / "libcuda.so.1"
    sources = [EMULATOR / f"{name}.cpp" for name in ("events", "memory", "runtime", "threads")]
    run(
        "g++",
        "-std=c++20",
        "-O2",
        "-fno-ipa-ra",
        "-shared",
        "-fPIC",
        f"-I{EMULATOR / 'include'}",
        *sources,
        f"-Wl,-soname,{library.name}",
        "-o",
        library,
    )
    return [
        f"-I{EMULATOR / 'include'}",
        "-DWARPFOLD_HAS_GPU=1",
        library,
        f"-Wl,--disable-new-dtags,-rpath,{library.parent}",
    ]


@pytest.mark.parametrize("name", BUGS)
def test_it_is_caught(tmp_path, emulator, name):
    header, text, bug, test = BUGS[name]
    path = shutil.copytree(ROOT / "include", tmp_path / "include") / f"warpfold/gpu/{header}.hpp"
    assert text in path.read_text()
    path.write_text(path.read_text().replace(text, bug, 1))
    source = [ROOT / f"tests/{test}_test.cpp", *emulator, f"-I{tmp_path / 'include'}", f"-I{ROOT / 'tests'}"]
    run(
        "g++",
        "-std=c++20",
        "-fsanitize=address",
        "--param=asan-stack=0",
        *source,
        "-lgmock_main",
        "-lgmock",
        "-lgtest",
        "-o",
        tmp_path / "out",
    )
    done = attempt(tmp_path / "out", "--gtest_fail_fast")
    assert done.returncode != 0
    assert "Failure" in done.stdout or "AddressSanitizer" in done.stdout, done.stdout
