"""The options of `evosel select`."""

from typing import Any

import click

from evosel.cli.options import (
    COLUMNS,
    COUNT,
    FILE,
    PATH,
    SectionedCommand,
    reading,
    reading_options,
    section,
)

goal = section("goal")
outputs = section("outputs")
limit = section("limits")
search = section("search")
stop = section("stopping")


@click.command(cls=SectionedCommand)
@click.argument("source", metavar="FILE|NAME")
@click.option("-t", "--target", metavar="COLUMN", help="The label's column.  [default: the last]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
@click.option("--no-estimate", is_flag=True, help="Skip the held-out estimate's searches.")
@goal(
    "--estimator",
    metavar="MODEL",
    help="The model to select for: SVC, lightgbm.LGBMClassifier or '{model=\"SVC\", C=10}'.",
)
@goal(
    "--only",
    type=click.Choice(["columns", "rows", "features", "instances"]),
    metavar="columns|rows",
    help="Select one, and keep all of the other.",
)
@goal("--scoring", metavar="NAME", help="How the model is scored, such as roc_auc or r2.")
@goal(
    "--task",
    type=click.Choice(["classification", "regression"]),
    metavar="TASK",
    help="classification or regression.  [default: as the label suggests]",
)
@goal(
    "--metric", metavar="NAME", help="Nearest neighbours' distance: euclidean, cosine, manhattan."
)
@goal("--groups", metavar="COLUMN", help="Rows that share this value never score each other.")
@goal("--time", metavar="COLUMN", help="Train on earlier rows, and score on later ones.")
@outputs("-o", "--output", **FILE, help="Write the kept cells: .csv, .tsv, .xlsx, .parquet, .arff.")
@outputs("--save", **FILE, help="Save the subset as JSON, for evosel apply and evosel predict.")
@outputs("--suspect-rows", **FILE, help="Write the rows whose labels look wrong, worst first.")
@outputs("--plots", type=PATH, metavar="FOLDER", help="Draw the search and its answer there.")
@outputs("--plot-format", type=click.Choice(["png", "svg", "pdf"]), help="[default: png]")
@limit("--min-features", **COUNT, help="Keep at least N columns.")
@limit("--max-features", **COUNT, help="Keep at most N columns.")
@limit("--fixed-features", **COLUMNS, help="Always keep these columns.")
@limit("--feature-group", "feature_groups", **COLUMNS, help="Keep all of these or none.")
@limit("--costs", "feature_costs", **FILE, help="What columns cost: lines of a name and a number.")
@limit("--max-cost", type=float, metavar="X", help="The kept columns cost at most X together.")
@limit("--max-instances", **COUNT, help="Keep at most N rows.")
@limit("--min-per-class", **COUNT, help="Keep at least N rows of each class.")
@search(
    "-s",
    "--strategy",
    default="auto",
    metavar="NAME|FILE",
    help="A preset, or a .toml or .json strategy.  [default: auto]",
)
@search(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change the strategy: algorithm=pso, population_size=80, mutation.rate=0.1.",
)
@search("--seed", **COUNT, help="Repeat a run.  [default: a new one]")
@search("-j", "--jobs", **COUNT, help="Workers; -1 for every core. The result is the same.")
@search("--start", **FILE, multiple=True, help="Start from a subset that --json printed.")
@search("--checkpoint", **FILE, help="Save the search there as it goes; resume if it exists.")
@stop("--generations", **COUNT, help="Stop after N generations.")
@stop("--max-evaluations", **COUNT, help="Stop before scoring more than N subsets.")
@stop("--max-seconds", type=float, metavar="S", help="Stop after S seconds, the estimate included.")
@stop("--patience", **COUNT, help="Stop after N generations without a better subset.")
@reading("--keep", **COLUMNS, help="Use these columns, though they look like identifiers.")
@reading("--ignore", **COLUMNS, help="Leave these columns out.")
@reading_options
def select(**options: Any) -> None:
    """Choose the columns and rows of a table to keep.

    FILE is CSV, TSV, Excel, Parquet, ARFF, KEEL or LIBSVM; text may be gzipped. NAME is a data set
    that `evosel plugins dataset` lists. Ctrl-C stops the search and keeps the best subset so far.

    \b
    Examples:
      evosel select wine
      evosel select data.csv --target class --output small.csv --save subset.json
      evosel select data.csv --estimator lightgbm.LGBMClassifier --only columns --scoring roc_auc
      evosel select data.csv --strategy prakash --set mutation.rate=0.1 --seed 0 --json
      evosel select big.csv.gz --checkpoint run.npz --max-seconds 600 --jobs -1
    """
    from evosel.cli.selection import run_selection

    run_selection(**options)
