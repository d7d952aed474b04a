"""MPI itself, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_any_number_of_ranks_gives_one_answer(ranks):
    command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", Path(__file__).with_name("ranks.py")]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        command, env={**os.environ, "PATH": path}, capture_output=True, text=True, timeout=300, check=False
    )
    assert (done.returncode, done.stdout.count("passed")) == (0, ranks), done.stderr
