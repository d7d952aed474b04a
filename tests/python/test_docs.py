"""The documented examples print what they say."""

import re
from pathlib import Path

import pytest
from places import needs


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/tracing.md",
        "docs/partials.md",
        "docs/groups.md",
        "docs/rolling.md",
        "docs/rows.md",
        "docs/tables.md",
    ],
)
def test_the_examples_print_what_they_say(page, capsys):
    source = "".join(re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL))
    if "xarray" in source:
        needs("dask.array")
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints (.*)", source)


def test_every_link_leads_somewhere():
    root = Path(__file__).parents[2]
    for page in [*root.glob("*.md"), *root.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text()):
            text = (page.parent / name if name else page).read_text()
            headings = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in re.findall("# (.*)", text)]
            assert anchor in ["", *headings], f"{page.name} links to {name}#{anchor}"
