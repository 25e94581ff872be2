"""`evosel plugins`."""

import shutil
import textwrap
import warnings
from itertools import groupby
from typing import Any

import click

import evosel
from evosel.cli.terminal import remark, say, say_json


@click.command()
@click.argument("kind", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
def plugins(kind: str | None, as_json: bool) -> None:
    """List the installed components, presets and data sets.

    Each comes with its parameters, its package and a summary. Plugins that failed to load are
    named on standard error. EVOSEL_DISABLE_PLUGINS=NAME,... or =all switches plugins off.

    \b
    Examples:
      evosel plugins
      evosel plugins mutation
    """
    with warnings.catch_warnings(action="ignore", category=evosel.PluginWarning):
        entries = [_entry(component) for component in evosel.components(kind)]
    problems = evosel.plugin_problems()
    for (its_kind, name), same in groupby(entries, lambda entry: (entry["kind"], entry["name"])):
        if len(packages := [entry["package"] for entry in same]) > 1:
            problems.append(f"the {its_kind} {name!r} is claimed by {' and '.join(packages)}")
    if as_json:
        say_json({"components": entries, "problems": problems})
    else:
        sections = groupby(entries, lambda entry: entry["kind"])
        say("\n\n".join("\n".join([name, *map(_described, group)]) for name, group in sections))
    for problem in problems:
        remark(f"warning: {problem}")


def _entry(component: evosel.Component) -> dict[str, Any]:
    names = ("kind", "name", "parameters", "summary", "package", "version")
    entry = {name: getattr(component, name) for name in names}
    required = [name for name, default in entry["parameters"].items() if default is ...]
    return entry | {"parameters": entry["parameters"] | dict.fromkeys(required, "required")}


def _described(entry: dict[str, Any]) -> str:
    parameters = ", ".join(f"{name}={value!r}" for name, value in entry["parameters"].items())
    width, indent = min(shutil.get_terminal_size((100, 24)).columns, 100), " " * 6
    lines = [f"  {entry['name']}  [{entry['package']}]"]
    for text in entry["summary"], parameters:
        lines += textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=indent)
    return "\n".join(lines)
