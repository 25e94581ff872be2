"""`select`, which every other entry point calls."""

from evosel.search.selecting import select

__all__ = ["select"]
