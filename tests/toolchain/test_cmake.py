"""Other projects can use the library."""

import sys
from pathlib import Path

import pytest
from toolchain import PRELUDE, ROOT, needs_nvcc, run

PROGRAM = """
#ifndef _OPENMP
#error "OpenMP did not come with the target"
#endif
int main() { return wf::reduce(wf::cpu{}, wf::iota(100000), wf::sum{}) != 4999950000; }
"""

WAYS = {
    "find_package": "find_package(warpfold 0.1 REQUIRED)",
    "add_subdirectory": f"add_subdirectory({ROOT} warpfold)",
    "FetchContent": f"include(FetchContent)\nFetchContent_Declare(warpfold SOURCE_DIR {ROOT})\n"
    "FetchContent_MakeAvailable(warpfold)",
}


@pytest.mark.parametrize(
    ("way", "language"), [*((way, "CXX") for way in WAYS), pytest.param("find_package", "CUDA", marks=needs_nvcc)]
)
def test_a_project_builds_against_it(tmp_path, way, language):
    if way == "find_package":
        run("cmake", "-S", ROOT, "-B", tmp_path / "library", "-DBUILD_TESTING=OFF")
        assert "GTest" not in (tmp_path / "library/CMakeCache.txt").read_text()
        run("cmake", "--install", tmp_path / "library", "--prefix", tmp_path / "prefix")
        assert not list((tmp_path / "prefix").rglob("*emulator*"))

    source = tmp_path / ("main.cu" if language == "CUDA" else "main.cpp")
    source.write_text(PRELUDE + PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user LANGUAGES CXX {language})
        {WAYS[way]}
        add_executable(user {source.name})
        target_link_libraries(user PRIVATE warpfold::warpfold warpfold::strict_fp)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    assert "-ffp-contract=off" in run("cmake", "--build", tmp_path / "build", "--verbose")
    run(tmp_path / "build/user")


@needs_nvcc
@pytest.mark.parametrize("cmake", ["cmake", Path(sys.executable).with_name("cmake")], ids=["system", "newest"])
@pytest.mark.parametrize("layout", ["cuda_alone", "cuda_in_a_subdirectory"])
def test_cuda_may_be_enabled_anywhere(tmp_path, cmake, layout):
    run("cmake", "-S", ROOT, "-B", tmp_path / "library", "-DBUILD_TESTING=OFF")
    run("cmake", "--install", tmp_path / "library", "--prefix", tmp_path / "prefix")
    (tmp_path / "inner").mkdir()
    for name in ("main.cpp", "inner/main.cu"):
        (tmp_path / name).write_text(PRELUDE + PROGRAM)

    def target(name, source):
        return f"add_executable({name} {source})\ntarget_link_libraries({name} PRIVATE warpfold::warpfold)\n"

    (tmp_path / "inner/CMakeLists.txt").write_text("enable_language(CUDA)\n" + target("user", "main.cu"))
    is_alone = layout == "cuda_alone"
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user {"CUDA" if is_alone else "CXX"})
        find_package(warpfold REQUIRED)
        add_subdirectory(inner)
        {"" if is_alone else target("outer", "main.cpp")}
    """)
    run(cmake, "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    run(cmake, "--build", tmp_path / "build")
    for program in ["inner/user"] if is_alone else ["inner/user", "outer"]:
        run(tmp_path / "build" / program)
