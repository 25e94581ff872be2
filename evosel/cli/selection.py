"""The steps of `evosel select`: check, read, search, write, explain, estimate, report."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import evosel
from evosel.cli import inputs, report
from evosel.cli.answer import Answer
from evosel.cli.data import load_data
from evosel.cli.job import Job, make_job
from evosel.cli.models import load_estimator
from evosel.cli.outputs import Outputs
from evosel.cli.terminal import (
    FAILED,
    INTERRUPTED,
    cause_of,
    explaining_compilation,
    remark,
    say,
    say_json,
    stdout_to_stderr,
)
from evosel.cli.wording import as_options


def run_selection(
    *,
    source: str,
    target: str | None,
    as_json: bool,
    no_estimate: bool,
    goal: dict[str, Any],
    outputs: dict[str, Any],
    limits: dict[str, Any],
    search: dict[str, Any],
    stopping: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Each dict holds the options that were given in one section of the help."""
    strategy = inputs.load_strategy(search["strategy"], search.get("changes", ()), stopping)
    files = Outputs(**outputs)
    files.check(_input_files(source, search, limits), search.get("checkpoint"))
    with stdout_to_stderr():
        estimator = load_estimator(goal["estimator"]) if "estimator" in goal else None
    needed = [goal[name] for name in ("time", "groups") if name in goal]
    data = load_data(source, target, reading, [*needed, *limits.get("fixed_features", ())])
    job = make_job(data, strategy, estimator, goal, limits)

    # The report has the notes that a LeakWarning would repeat.
    without_repeats = warnings.catch_warnings(action="ignore", category=evosel.LeakWarning)
    with explaining_compilation(), without_repeats:
        answer = _search(job, search)
        # From here on, Ctrl-C only cuts short what follows the search.
        try:
            try:
                files.write_answer(job, answer.result)
            finally:
                if not as_json:
                    say(report.subset(answer, search["strategy"]))
            if answer.result.scored and not answer.interrupted:
                _follow_up(answer, files, with_estimate=not no_estimate)
            elif files.plots or files.suspect_rows:
                remark("warning: the search was cut short, so only its subset is written")
        except KeyboardInterrupt:
            answer.interrupted = True
    answer.errors += files.failures
    if as_json:
        say_json(answer.to_dict() | {"written": files.written})
    elif closing := report.closing(answer, files.written):
        say(closing)
    _exit(answer)


def _input_files(source: str, search: dict[str, Any], limits: dict[str, Any]) -> list[Path]:
    paths = [
        Path(source).expanduser(),
        inputs.strategy_file(search["strategy"]),
        limits.get("feature_costs"),
        *search.get("start", ()),
    ]
    return [path for path in paths if path and not path.is_dir()]


def _search(job: Job, search: dict[str, Any]) -> Answer:
    start = [inputs.load_start(path, job.X) for path in search.get("start", ())]
    checkpoint, n_jobs = search.get("checkpoint"), search.get("jobs")
    notes = list(job.notes)
    if checkpoint and checkpoint.exists():
        notes.append(f"Resumed from {checkpoint}.")
    try:
        with stdout_to_stderr():
            result = evosel.select(
                job.X,
                job.y,
                job.strategy,
                cv=None if job.estimator is None else job.cv,
                random_state=search.get("seed"),
                n_jobs=n_jobs,
                start=start,
                checkpoint=checkpoint,
                progress=True,
                **job.arguments,
            )
    except ValueError as error:
        raise ValueError(as_options(str(error), label=str(job.y.name))) from error
    notes += map(as_options, result.notes)
    errors = [result.checkpoint_error] if result.checkpoint_error else []
    return Answer(job, result, n_jobs, notes, errors, interrupted=result.interrupted)


def _follow_up(answer: Answer, files: Outputs, with_estimate: bool) -> None:
    job, result = answer.job, answer.result

    def estimate() -> "evosel.studies.Estimate":
        # Starting subsets are left out: they were chosen with sight of the test rows.
        return evosel.estimate(
            job.X,
            job.y,
            job.strategy,
            cv=job.cv,
            random_state=result.seed,
            n_jobs=answer.n_jobs,
            progress=True,
            **job.arguments,
        )

    with stdout_to_stderr():
        # Explaining scores more subsets, for which a search that ran out of time has none left.
        if job.selects_columns(result) and result.stopped != "max_seconds":
            answer.reasons = _if_possible(lambda: result.explain(job.X, job.y), "reasons", answer)
        files.write_extras(job, result, answer.reasons)
        if with_estimate:
            answer.estimate = _if_possible(estimate, "held-out estimate", answer)


def _if_possible(compute: Callable[[], Any], what: str, answer: Answer) -> Any:
    """What `compute` returns, or None: its failure must not cost the subset."""
    try:
        return compute()
    except ValueError as error:  # the table does not allow it, as when it is too small
        remark(f"warning: no {what}: {as_options(str(error), label=str(answer.job.y.name))}")
    except Exception as error:
        answer.errors.append(f"no {what}: {cause_of(error)}")
    return None


def _exit(answer: Answer) -> None:
    for error in answer.errors:
        remark(f"error: {error}")
    if answer.result.interrupted:
        remark("interrupted; this is the best subset so far")
    elif answer.interrupted:
        remark("interrupted; the search had finished, but not what follows it")
    if answer.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
    if answer.errors:
        raise click.exceptions.Exit(FAILED)
