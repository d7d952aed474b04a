"""Runs every benchmark that this machine can, or the chosen ones, and writes the results as one JSON object a line."""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from harness import chosen, may_choose

BENCH = Path(__file__).resolve().parent


def compile_row(architecture: str, cccl: Path | None) -> str:
    """Times nvcc on a file with one float sum: ours, then each CUB's, in turns."""
    contenders = [[f"-I{BENCH.parent / 'include'}", str(BENCH / "compile/warpfold_sum.cu")]]
    contenders.append([str(BENCH / "compile/cub_sum.cu")])
    if cccl:
        contenders.append([f"-I{cccl}", *contenders[1]])

    def microseconds(arguments: list[str]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            command = ["nvcc", "-std=c++20", "-O3", f"-arch=sm_{architecture}", "-c", "-o", f"{folder}/sum.o"]
            subprocess.run(command + arguments, check=True)
            return (time.perf_counter() - start) * 1e6

    rounds = [[microseconds(arguments) for arguments in contenders] for _ in range(3)]
    ours, *peers = map(statistics.median, zip(*rounds, strict=True))
    row = {"ratio": round(min(peers) / ours, 3), "warpfold_us": round(ours), "against_us": round(min(peers))}
    return json.dumps({"case": "compile", **row, "device": "nvcc"})


def rows_of(*command: str | Path) -> Iterator[str]:
    """Each line, as soon as the command prints it."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        yield from map(str.rstrip, child.stdout or ())
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)


def rows(programs: Path, gpu: str | None, cccl: Path | None, flights: Path) -> Iterator[str]:
    for source in sorted(BENCH.glob("*_[cg]pu.c*")):
        program = programs / source.stem
        if program.exists() and (gpu or source.suffix != ".cu"):
            yield from rows_of(program)
        else:
            lack = "a GPU and nvcc" if source.suffix == ".cu" else "oneTBB"
            print(f"Left out: {source.stem}, which needs {lack}.", file=sys.stderr)
    peer = ["--peer", str(programs / "libtemplate_peer.so")] if gpu and importlib.util.find_spec("torch") else []
    if not peer:
        print("Left out: Python's cases for the GPU, which need one, and PyTorch.", file=sys.stderr)
    if may_choose("python."):
        yield from rows_of(sys.executable, BENCH / "python_bench.py", *peer)
    if may_choose("call."):
        yield from rows_of(sys.executable, BENCH / "calls_bench.py")
    if may_choose("cpu.") or may_choose("everyday.cpu."):
        if all(map(importlib.util.find_spec, ("torch", "bottleneck"))):
            yield from rows_of(sys.executable, BENCH / "cpu_bench.py")
        else:
            print("Left out: everyday calls on the CPU, which need PyTorch and bottleneck.", file=sys.stderr)
    if peer and may_choose("everyday.gpu."):
        yield from rows_of(sys.executable, BENCH / "everyday_bench.py")
    if peer and (may_choose("gathered.") or may_choose("exact.pieces.")):
        yield from rows_of(sys.executable, BENCH / "pieces_bench.py")
    if peer and may_choose("groups."):
        yield from rows_of(sys.executable, BENCH / "groups_bench.py")
    if may_choose("table.") or may_choose("rolling."):
        yield from rows_of(sys.executable, BENCH / "tables_bench.py", "--flights", flights, *["--gpu"] * bool(peer))
    if may_choose("rows.") and importlib.util.find_spec("torch"):
        yield from rows_of(sys.executable, BENCH / "rows_bench.py", *["--gpu"] * bool(peer))
    if may_choose("matmul.") or may_choose("model."):
        yield from rows_of(sys.executable, BENCH / "model_bench.py", *["--gpu"] * bool(peer))
    if shutil.which("nvcc") and chosen("compile"):
        yield compile_row(gpu or "90", cccl)


def with_worst(row: str, lines: Iterator[str]) -> Iterator[str]:
    """`lines`, and then under the name `row` the worst of those called `<row>.<form>`, if there are any."""
    forms = []
    for line in lines:
        yield line
        forms += [found] if (found := json.loads(line))["case"].startswith(f"{row}.") else []
    if forms:
        yield json.dumps({**min(forms, key=lambda form: form["ratio"]), "case": row})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of built benchmarks")
    parser.add_argument("output", type=Path)
    parser.add_argument("--gpu", help="the compute capability of this machine's GPU, such as 90")
    parser.add_argument("--cccl", type=Path, required=True, help="the headers of the second CUB")
    parser.add_argument("--flights", type=Path, required=True, help="the flights table")
    parser.add_argument("--cases", nargs="+", default=["*"], metavar="PATTERN", help="such as 'call.*' sum.1k")
    options = parser.parse_args()
    os.environ["WARPFOLD_BENCH_CASES"] = " ".join(options.cases)

    cccl = options.cccl if options.cccl.is_dir() else None
    if not cccl:
        print(f"Left out: the second CUB, which is not at {options.cccl}.", file=sys.stderr)
    unmatched = options.cases
    with options.output.open("w") as output:
        for line in with_worst("cpu.transposed", rows(options.programs, options.gpu, cccl, options.flights)):
            print(line, file=output, flush=True)
            print(line, flush=True)
            unmatched = [pattern for pattern in unmatched if not fnmatchcase(json.loads(line)["case"], pattern)]
    if unmatched:
        raise SystemExit(f"No case that this machine can run matches {' or '.join(map(repr, unmatched))}.")


if __name__ == "__main__":
    main()
