"""The documented examples print what they say."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/tracing.md", "docs/partials.md", "docs/groups.md"]
)
def test_the_example_prints_what_it_says(page, capsys):
    source = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL)[1]
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints (.*)", source)


def test_every_link_leads_somewhere():
    root = Path(__file__).parents[2]
    for page in [*root.glob("*.md"), *root.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text()):
            text = (page.parent / name if name else page).read_text()
            headings = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in re.findall("# (.*)", text)]
            assert anchor in ["", *headings], f"{page.name} links to {name}#{anchor}"
