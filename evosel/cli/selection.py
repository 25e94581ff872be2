"""The steps of `evosel select`: check, read, search, write, estimate, explain, report."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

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
from evosel.cli.time_limit import TimeIsUp, TimeLimit
from evosel.cli.wording import as_options
from evosel.evolution.progress import progress_bar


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
    metric = {"metric": goal["metric"]} if "metric" in goal else {}
    strategy = inputs.load_strategy(
        search["strategy"], search.get("changes", ()), stopping | metric
    )
    files = Outputs(**outputs)
    files.check(_input_files(source, search, limits), search.get("checkpoint"))
    with stdout_to_stderr():
        estimator = load_estimator(goal["estimator"]) if "estimator" in goal else None
    time_limit = TimeLimit(stopping.get("max_seconds"))  # by now the libraries have loaded
    needed = [goal[name] for name in ("time", "groups") if name in goal]
    data = load_data(source, target, reading, [*needed, *limits.get("fixed_features", ())])
    job = make_job(data, strategy, estimator, goal, limits)

    # The report has the notes that a LeakWarning would repeat.
    without_repeats = warnings.catch_warnings(action="ignore", category=evosel.LeakWarning)
    with explaining_compilation(), without_repeats:
        answer = _search(job, search, time_limit)
        # From here on, Ctrl-C only cuts short what follows the search.
        try:
            try:
                files.write_answer(job, answer.result)
            finally:
                if not as_json:
                    say(report.subset(answer, search["strategy"]))
            if answer.result.scored and not answer.interrupted:
                _follow_up(answer, files, time_limit, with_estimate=not no_estimate)
            elif files.plots or files.suspect_rows:
                remark("warning: the search was cut short, so only its subset is written")
        except KeyboardInterrupt:
            answer.interrupted = True
    answer.errors += files.failures
    if as_json:
        answer.notes += files.notes
        say_json(answer.to_dict() | {"written": files.written})
    elif closing := report.closing(answer, files.written, files.notes):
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


def _search(job: Job, search: dict[str, Any], time_limit: TimeLimit) -> Answer:
    start = [inputs.load_start(path, job.X) for path in search.get("start", ())]
    checkpoint, n_jobs = search.get("checkpoint"), search.get("jobs")
    notes = list(job.notes)
    if checkpoint and checkpoint.exists():
        notes.append(f"Resumed from {checkpoint}.")
    strategy, max_seconds = job.strategy, job.strategy.max_seconds
    if max_seconds is not None:
        strategy = strategy.replace(max_seconds=min(max_seconds, time_limit.seconds_left))
    try:
        with stdout_to_stderr():
            result = evosel.select(
                job.X,
                job.y,
                strategy,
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
    if max_seconds is not None:  # the report repeats the user's limit, and not what was left of it
        result = replace(result, strategy=result.strategy.replace(max_seconds=max_seconds))
    notes += map(as_options, result.notes)
    errors = [result.checkpoint_error] if result.checkpoint_error else []
    return Answer(job, result, n_jobs, notes, errors, interrupted=result.interrupted)


def _follow_up(answer: Answer, files: Outputs, time_limit: TimeLimit, with_estimate: bool) -> None:
    """The files that were asked for are always written. The rest is done if there is time."""
    job, result = answer.job, answer.result
    with stdout_to_stderr():
        files.write_extras(job, result)
        if with_estimate:
            answer.estimate = _if_possible(_estimate, "held-out estimate", answer, time_limit)
        # Explaining scores more subsets, for which a search that ran out of time has none left.
        if job.has_reasons(result) and result.stopped != "max_seconds":
            answer.reasons = _if_possible(_reasons, "reasons for the columns", answer, time_limit)
        if answer.reasons is not None:
            files.plot_reasons(answer.reasons)


def _estimate(answer: Answer) -> evosel.studies.Estimate:
    job = answer.job
    # Starting subsets are left out: they were chosen with sight of the test rows.
    estimate = evosel.estimate(
        job.X,
        job.y,
        job.strategy,
        cv=job.cv,
        random_state=answer.result.seed,
        n_jobs=answer.n_jobs,
        progress=True,
        **job.arguments,
    )
    return replace(estimate, scoring=job.score_name or estimate.scoring)


def _reasons(answer: Answer) -> pd.DataFrame:
    with progress_bar(bar_format="scoring the subset without each column (Ctrl-C skips this)"):
        return answer.result.explain(answer.job.X, answer.job.y)


def _if_possible(
    step: Callable[[Answer], Any], what: str, answer: Answer, time_limit: TimeLimit
) -> Any:
    """What the step returns, or None: its failure must not cost the subset."""
    try:
        with time_limit.enforced():
            return step(answer)
    except TimeIsUp:
        remark(
            f"warning: no {what}: --max-seconds ran out (--set max_seconds=S would limit each "
            "search instead)"
        )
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
