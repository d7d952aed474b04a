"""Draws the results of run.py. A plot whose cases were left out is not drawn."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.colors import TwoSlopeNorm

Rows = dict[str, dict[str, Any]]
WIN, LOSS, PEER = "#2166ac", "#d6604d", "#777777"
HEADLINES = {
    "sum.1k": "Sum of 1000 floats",
    "sum.1m": "Sum of a million",
    "sum.1gib": "Sum of 1 GiB",
    "exact.f64": "Exact sum of doubles, against an inexact one",
    "argmax.i8": "argmax of int8",
    "segments.geomean": "Segments: geometric mean of 12 shapes",
    "segments.worst_peer": "Segments: the worst shape",
    "by_key.long": "Sums by key: the worst of long runs",
    "by_key.short": "Sums by key: the worst of short runs",
    "scan.1gib": "Running sum of 1 GiB",
    "scan.by_key": "Running sums by key: the worst",
}


def under(rows: Rows, prefix: str) -> Rows:
    return {case.removeprefix(prefix): row for case, row in rows.items() if case.startswith(prefix)}


def bars(axes: Any, ratios: dict[str, float], label: str) -> None:
    """Bars grow from 1, so a loss is as long as the same factor of win."""
    values = list(ratios.values())
    drawn = axes.barh(list(ratios), [r - 1 for r in values], left=1, color=[WIN if r >= 1 else LOSS for r in values])
    axes.bar_label(drawn, [f"{r:.{2 if r < 10 else 0}f}x" for r in values], padding=3)
    axes.set_xscale("log", base=2)
    axes.set(xlabel=label, xlim=(min(*values, 1) / 2, max(*values, 1) * 2))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color=PEER)
    axes.invert_yaxis()


def headlines(axes: Any, rows: Rows) -> None:
    bars(axes, {text: rows[case]["ratio"] for case, text in HEADLINES.items()}, "Speed against CUB")


def segments(axes: Any, rows: Rows) -> None:
    peers = under(rows, "segments.peer.")
    names = [name.replace("_", " ") for name in peers]
    axes.plot([row["against_us"] for row in peers.values()], names, "s", color=PEER, label="CUB")
    axes.plot([row["warpfold_us"] for row in peers.values()], names, "o", color=WIN, label="warpfold")
    limits = [rows[f"segments.{name}"]["against_us"] for name in peers]
    axes.plot(limits, names, "|", color="black", markersize=14, label="Read limit")
    axes.set(xscale="log", xlabel="Microseconds to sum 2^27 floats, by the segments' lengths")
    axes.invert_yaxis()
    axes.legend(loc="center right")


def sizes(axes: Any, rows: Rows) -> None:
    for name, color in (("sum", WIN), ("scan", "black")):
        cases = under(rows, f"sizes.{name}.")
        axes.plot(list(map(int, cases)), [row["ratio"] for row in cases.values()], ".-", color=color, label=name)
    axes.axhspan(0, 1, color=LOSS, alpha=0.2, label="Slower than CUB")
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Floats", ylabel="Speed against CUB", ylim=(0, None))
    axes.legend()


def widths(axes: Any, rows: Rows) -> None:
    table: dict[str, dict[str, float]] = {}
    for case, row in under(rows, "widths.").items():
        width, name = case.split(".", 1)
        table.setdefault(re.sub("[._]", " ", name), {})[width] = row["ratio"]
    shares = [list(line.values()) for line in table.values()]
    axes.imshow(shares, cmap="RdBu", norm=TwoSlopeNorm(0.6, -0.5, 1.6), aspect="auto")
    for y, line in enumerate(shares):
        for x, share in enumerate(line):
            axes.text(x, y, f"{share:.2f}", ha="center", va="center")
    axes.set_xticks(range(len(shares[0])), table["reduce"])
    axes.set_yticks(range(len(table)), table)
    axes.set_xlabel("Share of the read or copy limit, by the bytes in an item")


def groups(axes: Any, rows: Rows) -> None:
    cases = {case: row for case, row in under(rows, "groups.").items() if case.startswith(("sum.", "max."))}
    ratios = {re.sub("[._]", " ", case) + " groups": row["ratio"] for case, row in cases.items()}
    bars(axes, ratios, "Speed against PyTorch's atomics, over 2^26 floats")


def everyday(axes: Any, rows: Rows) -> None:
    calls = under(rows, "everyday.gpu.call.").values()
    for column, color, label in (("ratio", WIN, "Kernels alone"), ("wall_ratio", "black", "Whole calls from Python")):
        ratios = sorted(call[column] for call in calls)
        shares = [100 * (rank + 0.5) / len(ratios) for rank in range(len(ratios))]
        axes.plot(shares, ratios, ".", color=color, markersize=3, label=label)
    axes.set_yscale("log", base=2)
    axes.set_ylim(bottom=min(0.25, axes.get_ylim()[0]))
    axes.axhspan(axes.get_ylim()[0], 1, color=LOSS, alpha=0.2, label="Slower than PyTorch")
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.set(xlabel=f"Percent of {len(calls)} random calls, from worst to best", ylabel="Speed against PyTorch")
    axes.legend()


def cpu(axes: Any, rows: Rows) -> None:
    cases = under(rows, "cpu.").items()
    ratios = {case: row["ratio"] for case, row in cases if case.startswith(("sum.", "exact", "scan", "segments."))}
    bars(axes, ratios, "Speed against oneTBB or OpenMP")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    rows = {row["case"]: row for row in map(json.loads, options.results.read_text().splitlines())}
    options.folder.mkdir(parents=True, exist_ok=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpfold", "font.size": 9})
    for draw, case in [
        (headlines, "sum.1k"),
        (segments, "segments.worst"),
        (sizes, "sizes.sum"),
        (widths, "widths.4.reduce"),
        (groups, "groups.few"),
        (everyday, "everyday.gpu.worst"),
        (cpu, "cpu.segments"),
    ]:
        if case in rows:
            figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
            draw(axes, rows)
            axes.set_title(rows[case]["device"])
            figure.savefig(options.folder / f"{draw.__name__}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
