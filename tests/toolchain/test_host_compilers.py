"""Host builds other than the one that CMake makes."""

import os
import platform
import re

import pytest
from toolchain import ROOT, compile_command, run


def test_clang_keeps_the_bits_under_its_boldest_flags(tmp_path):
    flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-Wall", "-Wextra", "-Werror"]
    flags.append("-Wshadow")
    source = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'tests'}", ROOT / "tests/reduce/order_test.cpp"]
    run("clang++", *flags, *source, "-lgmock_main", "-lgmock", "-lgtest", "-o", tmp_path / "out")
    assert re.search(r"PASSED.* [1-9]\d* tests", run(tmp_path / "out", env={**os.environ, "KMP_BLOCKTIME": "0"}))


@pytest.mark.parametrize(
    "flag", ["-D__builtin_cpu_supports(feature)=0", "-masm=intel"] if platform.machine() == "x86_64" else ["-O0"]
)
def test_works_on_an_old_cpu_and_in_either_assembly_dialect(tmp_path, flag):
    source = """
    #include <vector>
    int main() {
      std::vector<float> x(1000003);
      std::vector<double> y(x.size());
      for (int i = 0; i < 1000003; ++i) x[i] = (i % 2 ? -1.0F : 1.0F) / (i + 1), y[i] = (i % 2 ? -1.0 : 1.0) / (i + 1);
      return wf::reduce(wf::cpu{4}, x, wf::sum{}) != __builtin_bit_cast(float, 0x3f317221U) ||
             wf::reduce(wf::cpu{4}, y, wf::sum{}) != __builtin_bit_cast(double, 0x3fe62e440b697668U) ||
             wf::reduce(wf::cpu{}, wf::iota(4), wf::var{}) != 1.25;
    }"""
    run(*compile_command(tmp_path, "g++", source, flag))
    run(tmp_path / "out")


@pytest.mark.parametrize(
    ("compiler", "flags"), [("g++", ["-frounding-math"]), ("clang++", ["-funsafe-math-optimizations"])]
)
def test_exact_sums_hold_in_any_float_mode(tmp_path, compiler, flags):
    source = """
    #include <cfenv>
    #include <vector>
    int main() {
      std::vector<double> x(256);
      x[0] = 1, x[1] = -1, x[2] = 0x1p-200;
      for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
        std::fesetround(mode);
        if (wf::reduce(wf::cpu{1}, x, wf::exact_sum{}) != 0x1p-200) return 1;
      }
      std::fesetround(FE_TONEAREST);
      // Linking with the unsafe flag makes the process flush subnormals.
      const std::vector<float> least(256, 0x1p-149F);
      return __builtin_bit_cast(int, wf::reduce(wf::cpu{1}, least, wf::exact_sum{})) != 256;
    }"""
    run(*compile_command(tmp_path, compiler, source, "-O1", *flags))
    run(tmp_path / "out")


def test_the_readme_example_prints_what_it_says(tmp_path):
    source = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    run(*compile_command(tmp_path, "g++", source))
    assert run(tmp_path / "out").splitlines() == re.findall(r"// Prints (.*)", source)
