"""The progress bar of one search."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from evosel.contract import Run


def progress_bar(**options: Any) -> tqdm:
    """A tqdm bar that shows on a terminal or in a notebook, and is silent in a pipe."""
    return tqdm(disable=False if "ipykernel" in sys.modules else None, leave=False, **options)


@contextmanager
def showing_progress() -> Iterator[Callable[[Run], None]]:
    """Yield a callback that moves a bar towards the nearest budget, and shows the best so far."""
    with progress_bar(
        total=1,
        bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        miniters=0,
        smoothing=0,
        postfix="setting up",
    ) as bar:

        def show(run: Run) -> None:
            strategy, row = run.strategy, run.logbook[-1]
            budgets = (
                (run.generation, strategy.generations),
                (run.evaluations, strategy.max_evaluations),
                (run.seconds, strategy.max_seconds),
            )
            done = max((spent / budget for spent, budget in budgets if budget), default=0)
            bar.set_postfix_str(
                f"generation {row['gen']}, best {row['best']:.6g}: "
                f"{row['features']} features, {row['instances']} rows",
                refresh=False,
            )
            bar.update(min(done, 1) - bar.n)

        yield show
