"""The table of a paper: data sets by methods, as a DataFrame, in Markdown and in LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from evosel.studies.analysis import statistics
from evosel.studies.analysis.analysis import Analysis
from evosel.studies.analysis.metrics import describe
from evosel.studies.reporting.markup import latex_text, markdown_table, markdown_text


@dataclass(frozen=True)
class Cell:
    """One entry of the table.

    Attributes:
        value, deviation: numbers as they are to be written. A footer's cell has no deviation.
        mark: "+" if it is clearly better than the control, "-" if clearly worse, else empty.
    """

    value: str
    deviation: str = ""
    is_best: bool = False
    mark: str = ""


class PaperTable:
    """A row for each data set and a column for each method, with a footer that sums them up."""

    def __init__(
        self,
        study: Analysis,
        metric: str | None,
        control: str | None,
        methods: Sequence[str] | None,
    ) -> None:
        self._study, self._column, self._control = study, study.metric_named(metric), control
        self._metric = describe(self._column)
        self.methods = study.variants_named(methods)
        if control is not None and study.variant_named(control) not in self.methods:
            self.methods.insert(0, control)
        study.check_comparable(self._column, self.methods)
        self._means = study.by_dataset(self._column)[self.methods]
        # In these, more is always better, and means that differ only by rounding are equal.
        self._direction = -1 if self._metric.lower_is_better else 1
        self._merits = (self._direction * self._means).round(statistics.DECIMALS)
        self.body, self.footer = self._body(), self._footer()

    @property
    def caption(self) -> str:
        """What the cells hold."""
        unit = " in percent" if self._metric.is_share else ""
        caption = (
            f"Each cell is {self._metric.words}{unit}: its mean and standard deviation over the "
            "splits."
        )
        if self._control is None:
            return f"{caption} Wins, ties and losses are against the best of the other methods."
        return (
            f"{caption} + and - mark a method that is clearly better or worse than "
            f"{self._control} on that data set (corrected resampled t-test, Holm's correction, "
            "p < 0.05). Wins, ties and losses compare a method's means with that control's."
        )

    def frame(self) -> pd.DataFrame:
        """The cells as text. A star stands in for bold."""

        def write(cell: Cell) -> str:
            parts = _with_deviation(cell, " ± "), cell.mark, "*" if cell.is_best else ""
            return " ".join(part for part in parts if part)

        rows = self._written(self.body + self.footer, str, write)
        table = pd.DataFrame(rows, columns=["", *self.methods]).set_index("")
        return table.rename_axis(None)

    def markdown(self) -> str:
        """A Markdown table, with its caption below it."""

        def write(cell: Cell) -> str:
            text = _with_deviation(cell, " ± ")
            return " ".join([f"**{text}**" if cell.is_best else text, cell.mark]).strip()

        rows = self._written(self.body + self.footer, markdown_text, write)
        table = markdown_table(["data set", *map(markdown_text, self.methods)], rows)
        return f"{table}\n\n{markdown_text(self.caption)}\n"

    def latex(self) -> str:
        """A booktabs `tabular`, with its caption as a comment above it."""

        def write(cell: Cell) -> str:
            text = _with_deviation(cell, r" $\pm$ ")
            text = re.sub(r"^([\d.]+)e-0?(\d+)$", r"$\1 \\times 10^{-\2}$", text)
            if text.startswith("-") and len(text) > 1:
                text = "$-$" + text[1:]
            if cell.is_best:
                text = rf"\textbf{{{text}}}"
            return f"{text}$^{{{cell.mark}}}$" if cell.mark else text

        def lines(rows: list[list[str]]) -> list[str]:
            return [" & ".join(cells) + r" \\" for cells in rows]

        return "\n".join(
            [
                f"% {latex_text(self.caption)}",
                rf"\begin{{tabular}}{{l{'c' * len(self.methods)}}}",
                r"\toprule",
                *lines([["Data set", *map(latex_text, self.methods)]]),
                r"\midrule",
                *lines(self._written(self.body, latex_text, write)),
                r"\midrule",
                *lines(self._written(self.footer, latex_text, write)),
                r"\bottomrule",
                "\\end{tabular}\n",
            ]
        )

    @staticmethod
    def _written(
        rows: list[tuple[str, list[Cell]]],
        escape: Callable[[str], str],
        write: Callable[[Cell], str],
    ) -> list[list[str]]:
        return [[escape(name), *map(write, cells)] for name, cells in rows]

    def _body(self) -> list[tuple[str, list[Cell]]]:
        deviations, marks = self._study.by_dataset(self._column, "std"), self._marks()
        rows = []
        for name, means in self._means.iterrows():
            largest = means.abs().max()
            cells = [
                replace(
                    cell,
                    deviation="" if np.isnan(spread) else self._metric.number(spread, like=largest),
                    mark=marks.get((name, method), ""),
                )
                for method, cell, spread in zip(
                    self.methods,
                    self._cells(means),
                    deviations.loc[name, self.methods],
                    strict=True,
                )
            ]
            rows.append((name, cells))
        return rows

    def _cells(self, means: pd.Series) -> list[Cell]:
        """A row of means with equal decimals. All that are written like the best are the best."""
        write = partial(self._metric.number, like=means.abs().max())
        best = means.min() if self._metric.lower_is_better else means.max()
        return [
            Cell(write(mean), is_best=not np.isnan(mean) and write(mean) == write(best))
            for mean in means
        ]

    def _marks(self) -> dict[tuple[str, str], str]:
        if self._control is None:
            return {}
        return {
            (test.dataset, test.variant): "+" if self._direction * test.effect > 0 else "-"
            for test in self._against_control(per_dataset=True).itertuples()
            if test.significant
        }

    def _footer(self) -> list[tuple[str, list[Cell]]]:
        # Means and ranks take only the data sets on which every method has a result.
        shared = self._merits.dropna(axis=1, how="all").dropna().reindex(columns=self.methods)
        ranks = shared.rank(axis=1, ascending=False).mean().round(statistics.DECIMALS)
        footer = [
            ("mean", self._cells(self._direction * shared.mean())),
            ("win/tie/loss", [self._win_tie_loss(method) for method in self.methods]),
            ("mean rank", [Cell(_written(rank, ".2f"), "", rank == ranks.min()) for rank in ranks]),
        ]
        if self._control is not None and len(self._means) > 1:
            tests = self._against_control(per_dataset=False).set_index("variant")
            p_values = tests["p_holm"].reindex(self.methods)
            footer.append(("p (Wilcoxon, Holm)", [Cell(_written(p, ".2g")) for p in p_values]))
        return footer

    def _win_tie_loss(self, method: str) -> Cell:
        if method == self._control:
            return Cell("-")
        if self._control is None:
            rival = self._merits.drop(columns=method).max(axis=1)
        else:
            rival = self._merits[self._control]
        lead = self._merits[method] - rival
        return Cell(f"{(lead > 0).sum()}/{(lead == 0).sum()}/{(lead < 0).sum()}")

    def _against_control(self, per_dataset: bool) -> pd.DataFrame:
        return self._study.comparisons(
            self._column, per_dataset, control=self._control, methods=self.methods
        )


def _with_deviation(cell: Cell, plus_minus: str) -> str:
    return f"{cell.value}{plus_minus}{cell.deviation}" if cell.deviation else cell.value


def _written(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, form)
