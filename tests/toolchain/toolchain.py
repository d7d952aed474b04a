"""Runs compilers on small programs."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PRELUDE = "#include <warpfold/warpfold.hpp>\nnamespace wf = warpfold;\n"

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA toolkit")


def attempt(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def compile_command(folder, compiler, source, *flags):
    """Writes `source`, and gives the command that compiles it to `folder / "out"`."""
    path = folder / ("program.cu" if compiler == "nvcc" else "program.cpp")
    path.write_text(PRELUDE + source)
    return [compiler, "-std=c++20", f"-I{ROOT / 'include'}", path, "-o", folder / "out", *flags]
