"""The default strategy."""

from typing import Any

from evosel import Strategy


def auto() -> Strategy:
    """A small subset that classifies well, sized from the table."""
    return Strategy(mutation="biased", generations=100, keep_classes=True)


AUTO_COMPONENTS: dict[str, dict[str, Any]] = {
    "initialization": {},
    "selection": {},
    "mating": {},
    "survival": {},
    "crossover": {},
    "mutation": {},
    "improvement": {},
    "fitness": {},
    "adaptation": {},
}
