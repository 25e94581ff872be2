"""`evosel select`: check, read, search, write, estimate."""

import importlib
from pathlib import Path
from typing import Any

import click

import evosel
from evosel.cli import inputs, report
from evosel.cli.terminal import INTERRUPTED, explaining_compilation, remark, say, say_json
from evosel.files import check_output, check_writable

_AXES = {"columns": "features", "rows": "instances"}
_PLOTS = ("convergence", "boundary", "front")


def run_selection(
    *,
    source: str,
    target: str | None,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
    as_json: bool,
    no_estimate: bool,
    search: dict[str, Any],
    limits: dict[str, Any],
    stopping: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Each dict holds the options that were given in one section of the help."""
    strategy = inputs.load_strategy(search["strategy"], search.get("changes", ()), stopping)
    pictures = {name: plots / f"{name}.{plot_format}" for name in _PLOTS} if plots else {}
    _check_destinations(source, search, output, pictures)
    data = inputs.load_data(source, target, reading)
    job = _job(data, search, limits)
    start = [inputs.load_start(path, data) for path in search.get("start", ())]

    checkpoint = search.get("checkpoint")
    if checkpoint and checkpoint.exists():
        data.notes.append(f"Resumed from {checkpoint}.")

    with explaining_compilation():
        result = evosel.select(
            data.X,
            data.y,
            strategy,
            random_state=search.get("seed"),
            start=start,
            checkpoint=checkpoint,
            **job,
        )
        written: list[Path] = []
        estimate, interrupted = None, result.interrupted
        # From here on Ctrl-C only cuts the extras short.
        try:
            try:
                if output:
                    data.write(output, result)
                    written.append(output)
            finally:  # neither a full disk nor a closed pipe loses the subset
                if not as_json:
                    say(report.selection(source, search["strategy"], data, result))
            if pictures and not interrupted:
                written += _draw(pictures, data, result)
            if not (no_estimate or interrupted):
                estimate = _estimate(data, strategy, result.seed, job)
        except KeyboardInterrupt:
            interrupted = True
    if as_json:
        say_json(report.document(data, result, estimate, interrupted, written))
    elif closing := report.closing(estimate, job.get("estimator"), written):
        say(closing)
    if interrupted:
        finished = "the search had finished, but not what follows it"
        remark(
            f"interrupted; {'this is the best subset so far' if result.interrupted else finished}"
        )
        raise click.exceptions.Exit(INTERRUPTED)


def _check_destinations(
    source: str, search: dict[str, Any], output: Path | None, pictures: dict[str, Path]
) -> None:
    """Fail now if anything could not be written after the search, or would replace an input."""
    given = [Path(source), inputs.strategy_file(search["strategy"]), *search.get("start", ())]
    read = [path.expanduser() for path in given if path and not path.is_dir()]
    checkpoint = search.get("checkpoint")
    if output:
        check_output(output, read)
    if pictures:
        importlib.import_module("evosel.plots")
        pictures[_PLOTS[0]].parent.mkdir(parents=True, exist_ok=True)
    paths = [path for path in (output, checkpoint, *pictures.values()) if path]
    for path in paths:
        check_writable(path, read)
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("--output, --checkpoint and the plots each need a file of their own")


def _job(data: inputs.Data, search: dict[str, Any], limits: dict[str, Any]) -> dict[str, Any]:
    """The arguments that the search and its estimate share. Groups are taken out of `data.X`."""
    only = search.get("only")
    job = {"only": _AXES.get(only or "", only), "n_jobs": search.get("jobs"), "progress": True}
    if "estimator" in search:
        job["estimator"] = inputs.load_estimator(search["estimator"])
    if "groups" in search:
        names = data.find([search["groups"]], "--groups")
        if len(names) > 1:
            raise ValueError("--groups takes one column")
        job["groups"], data.X = data.X[names[0]], data.X.drop(columns=names)
    job |= limits
    if "fixed_features" in limits:
        job["fixed_features"] = data.find(limits["fixed_features"], "--fixed-features")
    if groups := limits.get("feature_groups"):
        job["feature_groups"] = [data.find([group], "--feature-group") for group in groups]
    return job


def _draw(pictures: dict[str, Path], data: inputs.Data, result: evosel.Result) -> list[Path]:
    from evosel import plots

    figures = {
        "convergence": plots.convergence(result),
        "boundary": plots.boundary(result, data.X, data.y),
    }
    if result.front:
        figures["front"] = plots.front(result)
    for name, figure in figures.items():
        plots.save(figure, pictures[name])
    return [pictures[name] for name in figures]


def _estimate(
    data: inputs.Data, strategy: evosel.Strategy, seed: int, job: dict[str, Any]
) -> "evosel.studies.Estimate | None":
    # Starting subsets are left out: they were chosen with sight of the test rows.
    try:
        return evosel.estimate(data.X, data.y, strategy, random_state=seed, **job)
    except ValueError as error:
        remark(f"warning: no held-out estimate: {error}")
        return None
