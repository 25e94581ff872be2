"""The options and the printed tables that the paper, ablation and study scripts share."""

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd


def read_options(description: str, name: str, parts: tuple[str, ...]) -> argparse.Namespace:
    """The command line, with the output folder made and `parts` filled in."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of CSV files in docs/papers.md")
    parser.add_argument("--output", type=Path, help=f"by default results/{name}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--jobs", type=int, default=-1, help="workers; by default every core")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(parts)}")
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")
    options.parts = options.parts or list(parts)
    options.jobs = 1 if options.quick else options.jobs
    options.output = options.output or Path("results", f"{name}-quick" if options.quick else name)
    options.output.mkdir(parents=True, exist_ok=True)
    return options


def run_parts(reproduction: object, options: argparse.Namespace) -> None:
    """Call the method for each part that was asked for."""
    for part in options.parts:
        getattr(reproduction, part)()
    print(f"\nThe tables and figures are in {options.output}")


def with_spread(values: npt.ArrayLike, scale: float = 1, digits: int = 1) -> str:
    """The mean and the standard deviation."""
    scaled = scale * np.asarray(values, float)
    spread = f" ± {scaled.std(ddof=1):.{digits}f}" if scaled.size > 1 else ""
    return f"{scaled.mean():.{digits}f}{spread}"


def with_interval(row: pd.Series) -> str:
    """A row of a study's tests, in points, with a star if it is clear after Holm's correction."""
    effect, low, high = 100 * row[["effect", "low", "high"]].astype(float)
    return f"{effect:+.1f} ({low:+.1f} to {high:+.1f}){' *' * bool(row['significant'])}"


def show(title: str, rows: list[dict[str, object]], path: Path) -> None:
    """Print a table as Markdown, and save it as CSV."""
    table = pd.DataFrame(rows).fillna("-").astype(str)
    table.to_csv(path, index=False)
    widths = [max(len(name), table[name].str.len().max()) for name in table]
    lines = [table.columns, ["-" * width for width in widths], *table.to_numpy()]
    print(f"\n{title}\n")
    for cells in lines:
        print("|", " | ".join(map(str.ljust, cells, widths, strict=True)), "|", flush=True)
