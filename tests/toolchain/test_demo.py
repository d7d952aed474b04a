"""The examples that read the flights table give the same results for it however it was saved."""

import re
import subprocess

import pytest
from toolchain import ROOT, run

ROWS = [
    ["carrier", "origin", "dest", "dep_delay", "arr_delay", "air_time", "distance"],
    ["UA", "EWR", "IAH", "2", "11", "227", "1400"],
    ["AA", "JFK", "MIA", "-5", "NA", "NA", "1089"],
    ["UA", "LGA", "ORD", "40", "12", "150", "719"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
SAVED = {
    "blank_lines": CLEAN.replace("\nAA", "\n\nAA") + "\n,,,,,,\n",
    "r": "".join(
        f'"{k or ""}",' + re.sub(r"(?!NA)\b([A-Za-z_]+)", r'"\1"', row) for k, row in enumerate(CLEAN.splitlines(True))
    ),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("NA", "").rstrip(),
    "commas_in_quotes": "".join(f'"a, ""b""\nc",{row}' for row in CLEAN.splitlines(True)),
}


@pytest.mark.parametrize("name", ["demo", "carriers"])
def test_any_usual_form_gives_the_clean_tables_results(tmp_path, name):
    program, table = tmp_path / name, tmp_path / "flights.csv"
    run("g++", "-std=c++20", "-fopenmp", "-I", ROOT / "include", ROOT / f"examples/{name}.cpp", "-o", program)

    def results(text):
        table.write_text(text, newline="")
        return re.sub(r" *\S+ GB/s", "", run(program, table))

    clean = results(CLEAN)
    assert ("3208 miles" if name == "demo" else "2119") in clean
    assert {form: results(text) for form, text in SAVED.items()} == dict.fromkeys(SAVED, clean)
    assert "All results agree" in results(CLEAN.replace("719", "NA"))

    table.write_text(CLEAN.replace(",719", ""))
    assert "row 3 has 6 fields" in subprocess.run([program, table], capture_output=True, text=True, check=False).stderr
