"""`evosel ablate`."""

from pathlib import Path

import click

import evosel
from evosel.cli.terminal import INTERRUPTED, explaining_compilation, remark, say


@click.command()
@click.argument("path", metavar="STUDY.toml", type=Path)
@click.option("-j", "--jobs", type=int, metavar="N", help="Runs at a time; -1 for every core.")
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FOLDER",
    help="Where runs, tables, plots and the report go.  [default: STUDY-results]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def ablate(path: Path, jobs: int | None, output: Path | None, scheduler: str | None) -> None:
    """Run an ablation study, and report what mattered.

    Finished runs are saved at once, so the same command takes up a study that was stopped. The
    exit status is 1 if any run failed.

    \b
    Examples:
      evosel ablate study.toml --jobs -1
      evosel ablate study.toml --scheduler tcp://127.0.0.1:8786
    """
    try:
        with explaining_compilation():
            study = evosel.studies.ablate_file(
                path, n_jobs=jobs, output=output, scheduler=scheduler, progress=True
            )
    except KeyboardInterrupt:
        remark("interrupted; finished runs are saved, and the same command does the rest")
        raise click.exceptions.Exit(INTERRUPTED) from None
    say(f"{study}\n\nWrote {study.output}")
    if len(study.failures):
        remark(f"error: {len(study.failures):,} of the runs failed")
        raise click.exceptions.Exit(1)
