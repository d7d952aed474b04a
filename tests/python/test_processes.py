"""Forks, exits, Ctrl-C and the loader, each in a process of its own."""

import os
import subprocess
import sys

import pytest
from places import needs


def run(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"OMP_NUM_THREADS": "2"} | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr


OURS = "import warpfold as wf; assert wf.sum(np.ones(1 << 22)) == 1 << 22"
THEIRS = "import torch; assert torch.ones(1 << 22).sum() == 1 << 22"


@pytest.mark.parametrize(
    ("parent", "child"), [(OURS, THEIRS), (THEIRS, OURS), (f"import torch; {OURS}", f"{OURS}; {THEIRS}")]
)
def test_a_child_ends_beside_torch(parent, child):
    needs("torch")
    run(f"""
import os, signal, numpy as np
{parent}
if os.fork() == 0:
    signal.alarm(60)
    {child}
    os._exit(0)
assert os.wait()[1] == 0
""")


@pytest.mark.parametrize("call", ["wf.sum(x)", "wf.sum(x[:9])", "wf.cumsum(x)", "wf.Partial('sum').add(x)"])
def test_a_daemon_thread_may_be_in_a_call_at_exit(call):
    run(f"""
import threading, time, numpy as np, warpfold as wf
x = np.ones(1 << 20)
def loop():
    while True:
        {call}
for _ in range(3):
    threading.Thread(target=loop, daemon=True).start()
time.sleep(0.2)
""")


INTERRUPTED = """
import signal, numpy as np, pytest, warpfold as wf
signal.signal(signal.SIGALRM, signal.default_int_handler)
def interrupted(call, after):
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, after)
        call()
"""


def test_ctrl_c_lets_a_scan_in_place_finish():
    run(f"""{INTERRUPTED}
def slow(a, b):
    return a + b + 0 * wf.exp(-wf.log(a + b))
x = np.ones(1 << 24)
interrupted(lambda: wf.scan(x, slow, out=x), 0.1)
assert (x == np.arange(1, len(x) + 1)).all() or (x == 1).all()
x, partial = np.ones(1 << 24), wf.Partial(slow)
interrupted(lambda: partial.scan(x, out=x), 0.1)
assert (partial.end, x[-1]) in [(len(x), len(x)), (0, 1)]
""")


@pytest.mark.parametrize(
    "call",
    [
        "wf.sum(x)",
        "wf.sum(x.reshape(-1, 4), 0)",
        "wf.segmented_reduce(x, [0, 5, n], 'var')",
        "wf.Partial('sum').add(x)",
    ],
)
def test_ctrl_c_stops_work_that_would_take_hours(call):
    run(f"""{INTERRUPTED}
n = 1 << 44
x = np.broadcast_to(np.float32(1), n)
interrupted(lambda: {call}, 0.2)
""")


def test_the_wheel_loads_no_other_copy_of_the_library(tmp_path):
    for name in ("libwarpfold.so", "libwarpfold.so.0", "libwarpfold.so.0.1"):
        (tmp_path / name).write_text("not a library")
    run("import warpfold as wf; assert wf.sum([1, 2]) == 3", LD_LIBRARY_PATH=str(tmp_path))
