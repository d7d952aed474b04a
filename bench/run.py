"""Runs every benchmark that this machine can, and writes their results as one JSON object a line."""

import argparse
import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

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


def rows(programs: Path, gpu: str | None, cccl: Path | None) -> Iterator[str]:
    for source in sorted(BENCH.glob("*_[cg]pu.c*")):
        program = programs / source.stem
        if program.exists() and (gpu or source.suffix != ".cu"):
            yield from subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        else:
            lack = "a GPU and nvcc" if source.suffix == ".cu" else "oneTBB"
            print(f"Left out: {source.stem}, which needs {lack}.", file=sys.stderr)
    peer = ["--peer", str(programs / "libtemplate_peer.so")] if gpu and importlib.util.find_spec("torch") else []
    if not peer:
        print("Left out: Python's cases for the GPU, which need one, and PyTorch.", file=sys.stderr)
    yield from subprocess.check_output([sys.executable, BENCH / "python_bench.py", *peer], text=True).splitlines()
    if peer:
        yield from subprocess.check_output([sys.executable, BENCH / "groups_bench.py"], text=True).splitlines()
    if shutil.which("nvcc"):
        yield compile_row(gpu or "90", cccl)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of built benchmarks")
    parser.add_argument("output", type=Path)
    parser.add_argument("--gpu", help="the compute capability of this machine's GPU, such as 90")
    parser.add_argument("--cccl", type=Path, required=True, help="the headers of the second CUB")
    options = parser.parse_args()

    cccl = options.cccl if options.cccl.is_dir() else None
    if not cccl:
        print(f"Left out: the second CUB, which is not at {options.cccl}.", file=sys.stderr)
    lines = []
    for line in rows(options.programs, options.gpu, cccl):
        print(line, flush=True)
        lines.append(line + "\n")
    options.output.write_text("".join(lines))


if __name__ == "__main__":
    main()
