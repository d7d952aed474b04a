"""The documented examples print what they say."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/partials.md", "docs/groups.md"])
def test_the_example_prints_what_it_says(page, capsys):
    source = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL)[1]
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints (.*)", source)
