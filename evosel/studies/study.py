"""A finished study: its numbers, with the ways to show, save and load them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from evosel.studies.analysis.analysis import Analysis
from evosel.studies.outline import Outline, Record, place_of, unfinished
from evosel.studies.reporting import report
from evosel.studies.reporting.output import write_results
from evosel.studies.reporting.tables import PaperTable
from evosel.studies.storage.first_release import read_first_release
from evosel.studies.storage.store import MANIFEST, REPORT, Store, read_journal, read_manifest

if TYPE_CHECKING:
    from evosel.studies.reporting.plots import Plots


class Study(Analysis):
    """What `ablate` returns, and what `Study.load` opens. Print it to see what mattered.

    Shares run from 0 to 1, and differences are paired by split. A `metric` is any measured column
    of `runs`; without one, a method uses the study's own, which is its first held-out score.

    Attributes:
        runs: a row for each run, with NaN for the measurements of one that failed.
        metric, metrics: the column that the report is about, and all the measured columns.
        design, datasets, seed: what was run. A data set's `splits` have row masks.
        reused: how many runs came from the output folder.
        output: the folder that holds the report, or None.
        write_errors: a sentence for each file of the output folder that could not be written.
    """

    def __init__(self, outline: Outline, records: list[Record], reused: int = 0) -> None:
        super().__init__(outline, records)
        self.reused = reused
        self.output: Path | None = None
        self.write_errors: list[str] = []

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Study:
        """Open the study that this or an earlier release wrote to a folder.

        Nothing is run or written, and neither the data nor the plugins are needed. If the study
        was stopped, its missing runs count as failed.
        """
        folder = Path(folder).expanduser()
        manifest = read_manifest(folder)
        if manifest is None:
            raise FileNotFoundError(f"{folder} is not a study's folder: it has no {MANIFEST}")
        try:
            if "study" in manifest:
                stored = {record["key"]: record for record in read_journal(folder)}
                outline = Outline.from_plain(manifest["study"])
                records = [stored.get(run["key"], unfinished()) | run for run in manifest["runs"]]
            else:
                outline, records = read_first_release(folder, manifest["seed"])
            study = cls(outline, records, sum("error" not in record for record in records))
        except (KeyError, TypeError, IndexError) as error:
            raise ValueError(f"the study in {folder} is damaged: {error!r}") from error
        study.output = folder
        return study

    @property
    def plot(self) -> Plots:
        """The pictures: `study.plot.effects()` and so on. They need matplotlib."""
        from evosel.studies.reporting.plots import Plots

        return Plots(self)

    def table(
        self,
        metric: str | None = None,
        control: str | None = None,
        methods: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The table of a paper, as text: a row for each data set and a column for each method.

        A cell has the mean and the standard deviation over the splits, and `*` if it is the best
        of its row. The last rows have each method's mean, its wins, ties and losses, and its mean
        rank. `by_dataset` has the same means as numbers.

        Args:
            metric: the column of `runs` to show.
            control: the method to test the others against. `+` and `-` then mark those that are
                clearly better or worse on a data set, and a last row has the p-values across data
                sets. Holm's correction covers only the comparisons with the control.
            methods: the variants to show, in this order; by default all, baselines included.
        """
        return PaperTable(self, metric, control, methods).frame()

    def markdown(
        self,
        metric: str | None = None,
        control: str | None = None,
        methods: Sequence[str] | None = None,
    ) -> str:
        """`table` in Markdown, with the best of each row in bold."""
        return PaperTable(self, metric, control, methods).markdown()

    def latex(
        self,
        metric: str | None = None,
        control: str | None = None,
        methods: Sequence[str] | None = None,
    ) -> str:
        """`table` as a LaTeX `tabular` for the booktabs package, with the best in bold."""
        return PaperTable(self, metric, control, methods).latex()

    def report(self) -> str:
        """The report in Markdown, without pictures."""
        return report.markdown(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the runs, the tables as CSV, the plots and `report.md`, for `load` to open.

        Raises:
            OSError: if a file could not be written. The other files are written all the same.
        """
        store = Store(folder)
        with store.opened():
            for record in self.records:
                if store.finished(record["key"]) is None:
                    store.add(record)
            self.write_to(store)
        if self.write_errors:
            raise OSError("; ".join(self.write_errors))

    def write_to(self, store: Store) -> None:
        """Finish an open folder that has been given the runs, and note the writes that failed."""
        store.describe(self.outline, [place_of(record) for record in self.records])
        store.save_records()
        write_results(self, store)
        self.write_errors = list(store.errors.values())
        self.output = None if REPORT in store.errors else store.folder

    def __repr__(self) -> str:
        return report.text(self)

    def _repr_html_(self) -> str:
        return report.html(self)
