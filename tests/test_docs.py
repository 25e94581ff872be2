"""Runs the Python examples of each page in order, and holds the pages to the code."""

import re
from pathlib import Path

import pytest

import evosel
from evosel.strategy import registry
from evosel.strategy.hookspecs import HOOKS

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(name):
    return re.findall(r"^```python\n(.*?)^```", PAGES[name].read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_loaded", None)  # what a page registers ends with it
    namespace = {"__name__": "__main__"}
    for number, example in enumerate(examples(name), start=1):
        exec(compile(example, f"{name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[name].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_every_built_in_hook_and_page_is_listed():
    listed = PAGES["components.md"].read_text("utf-8")
    built_in = [component for component in evosel.components() if component.package == "evosel"]
    assert [one.name for one in built_in if f"`{one.name}`" not in listed] == []
    assert all(hook in PAGES["hooks.md"].read_text("utf-8") for hook in HOOKS.values())
    readme = PAGES["README.md"].read_text("utf-8")
    assert [name for name in PAGES if f"docs/{name}" not in readme] == ["README.md", "index.md"]
