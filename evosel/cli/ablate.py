"""`evosel ablate`."""

from pathlib import Path

import click

import evosel
from evosel.cli.options import PATH
from evosel.cli.terminal import (
    FAILED,
    INTERRUPTED,
    explaining_compilation,
    remark,
    say,
    stdout_to_stderr,
)


@click.command()
@click.argument("path", metavar="STUDY.toml", type=PATH)
@click.option("-j", "--jobs", type=int, metavar="N", help="Runs at a time; -1 for every core.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FOLDER",
    help="Where runs, tables, plots and the report go.  [default: STUDY-results]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def ablate(path: Path, jobs: int | None, output: Path | None, scheduler: str | None) -> None:
    """Run an ablation study, and report what mattered.

    Finished runs are saved at once, so the same command takes up a study that was stopped. The
    exit status is 1 if a run failed or a file could not be written.

    \b
    Examples:
      evosel ablate study.toml --jobs -1
      evosel ablate study.toml --scheduler tcp://127.0.0.1:8786
    """
    try:
        with explaining_compilation(), stdout_to_stderr():
            study = evosel.studies.ablate_file(
                path, n_jobs=jobs, output=output, scheduler=scheduler, progress=True
            )
    except KeyboardInterrupt:
        remark("interrupted; finished runs are saved, and the same command does the rest")
        raise click.exceptions.Exit(INTERRUPTED) from None
    say(str(study))
    if study.output is not None:
        say(f"\nWrote {study.output}")
    errors = list(study.write_errors)
    if len(study.failures):
        errors.append(f"{len(study.failures):,} of the runs failed")
    for error in errors:
        remark(f"error: {error}")
    if errors:
        raise click.exceptions.Exit(FAILED)
