"""A study's folder: `study.json` holds its seed, and `runs.jsonl` a line for each finished run."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from evosel.atomic import write_atomically
from evosel.studies.records import Record

FORMAT = 1
MANIFEST, JOURNAL, REPORT, PLOTS = "study.json", "runs.jsonl", "report.md", "plots"
TABLES = ("runs", "summary", "effects", "interactions", "comparisons", "ranks", "features")


class Store:
    """The runs kept in a folder. Nothing is written until `begin`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self.seed: int | None = None
        if (manifest := self.folder / MANIFEST).exists():
            try:
                saved = json.loads(manifest.read_text(encoding="utf-8"))
                version, self.seed = saved["evosel_study_format"], saved.get("seed")
            except (ValueError, KeyError, TypeError):
                raise ValueError(f"{manifest} is not a study's; choose another output") from None
            if version != FORMAT:
                raise ValueError(f"{manifest} has format {version!r}; this evosel reads {FORMAT}")
            return
        for name in JOURNAL, REPORT, PLOTS, *(f"{table}.csv" for table in TABLES):
            if (self.folder / name).exists():
                raise ValueError(
                    f"{self.folder / name} is not a study's, and would be overwritten; "
                    "choose another output folder"
                )

    def begin(self, seed: int) -> None:
        """Make the folder, and record the seed for a later call that gives none."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with write_atomically(self.folder / MANIFEST) as temporary:
            content = json.dumps({"evosel_study_format": FORMAT, "seed": seed})
            temporary.write_text(content + "\n", encoding="utf-8")
        with (self.folder / JOURNAL).open("ab+") as journal:
            if journal.tell():  # end a line that was cut short, or it would spoil the next one
                journal.seek(-1, os.SEEK_END)
                journal.write(b"" if journal.read(1) == b"\n" else b"\n")

    def finished(self, keys: Iterable[str]) -> dict[str, Record]:
        """The records of those runs that succeeded. A run that failed is tried again."""
        wanted, found = set(keys), dict[str, Record]()
        with (self.folder / JOURNAL).open("rb") as journal:
            for line in journal:
                try:
                    record = json.loads(line)
                except ValueError:  # cut short by a kill
                    continue
                if record["format"] == FORMAT and record["key"] in wanted and "error" not in record:
                    found[record["key"]] = record
        return found

    def add(self, record: Record) -> None:
        """Append a record, in one write."""
        line = json.dumps({"format": FORMAT, **record}, separators=(",", ":")) + "\n"
        with (self.folder / JOURNAL).open("ab") as journal:
            journal.write(line.encode())
