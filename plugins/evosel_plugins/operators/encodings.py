"""Encodings: which axes of the table a genome has bits for."""

from dataclasses import dataclass

from evosel import Layout, Problem


@dataclass
class Features:
    """One bit a column; all rows are kept (Prakash and Murty)."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem, instances=False)


@dataclass
class Instances:
    """One bit a row; all columns are kept."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem, features=False)


@dataclass
class Both:
    """One bit a column, then one a row (Ishibuchi, Nakashima and Nii, equation 1)."""

    def __call__(self, problem: Problem) -> Layout:
        return Layout(problem)
