"""A study's folder: `study.json` says what was run, and `runs.jsonl` has a line for each run."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evosel.atomic import write_atomically
from evosel.results.versions import library_versions
from evosel.studies.outline import Outline, Record

FORMAT = 1
MANIFEST, JOURNAL, REPORT, PLOTS = "study.json", "runs.jsonl", "report.md", "plots"
TABLES = (
    "runs",
    "summary",
    "effects",
    "interactions",
    "comparisons",
    "ranks",
    "features",
    "differences",
    "recalls",
    "fronts",
)
_FILES = (MANIFEST, JOURNAL, REPORT, PLOTS, *(f"{table}.csv" for table in TABLES))
_LOCK = ".lock"
# Every release has written these in each line of the journal.
_RECORD_FIELDS = {"key": str, "dataset": str, "variant": str, "repeat": int, "fold": int}
_MEASURED_FIELDS = {"evaluations": int | float, "seconds": int | float}


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """What `study.json` holds, or None if the folder has none."""
    path = folder / MANIFEST
    if not path.exists():
        return None
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = manifest["evosel_study_format"]
    except ValueError, KeyError, TypeError:
        raise ValueError(f"{path} is not a study's, or is damaged; choose another folder") from None
    if version != FORMAT:
        raise ValueError(f"{path} has format {version!r}; this evosel reads {FORMAT}")
    return manifest


def read_journal(folder: Path) -> Iterator[Record]:
    """The records in `runs.jsonl`, oldest first. A line that is cut short or foreign is skipped."""
    if not (folder / JOURNAL).exists():
        return
    with (folder / JOURNAL).open("rb") as journal:
        for line in journal:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if _is_record(record):
                yield record


def _is_record(line: Any) -> bool:
    if not isinstance(line, dict) or line.get("format") != FORMAT:
        return False
    fields = _RECORD_FIELDS if "error" in line else _RECORD_FIELDS | _MEASURED_FIELDS
    return all(isinstance(line.get(name), kind) for name, kind in fields.items())


class Store:
    """Writes a study's folder. A write that fails is noted, and never raises.

    Attributes:
        seed: that of the study already in the folder, or None.
        errors: for each file whose last write failed, a sentence that names it and the cause.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self.errors: dict[str, str] = {}
        self._unsaved: list[Record] = []
        self._finished: dict[str, Record] = {}
        manifest = read_manifest(self.folder)
        self.seed: int | None = manifest.get("seed") if manifest else None
        if manifest is None:
            self._refuse_other_files()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Make the folder, and hold it against other jobs."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / _LOCK, blocking=False).acquire()
        except Timeout:
            raise ValueError(
                f"another study is running in {self.folder}; wait for it, or choose another output"
            ) from None
        except OSError as error:
            raise OSError(f"cannot write to {self.folder}: {error.strerror}") from error
        with lock:
            self._keep_earlier_release()
            records = read_journal(self.folder)
            self._finished = {record["key"]: record for record in records if "error" not in record}
            yield

    def finished(self, key: str) -> Record | None:
        """The stored record of that run, if it succeeded. A run that failed is tried again."""
        return self._finished.get(key)

    def add(self, record: Record) -> None:
        """Append a record to the journal, after any that could not be written before."""
        self._unsaved.append(record)
        self.save_records()

    def save_records(self) -> None:
        """Append the records that are not in the journal yet."""
        with self._noting_failure(JOURNAL), (self.folder / JOURNAL).open("ab+") as journal:
            if journal.tell():  # end a line that was cut short, or it would spoil the next one
                journal.seek(-1, os.SEEK_END)
                if journal.read(1) != b"\n":
                    journal.write(b"\n")
            while self._unsaved:
                line = json.dumps({"format": FORMAT, **self._unsaved[0]}, separators=(",", ":"))
                journal.write(line.encode() + b"\n")
                journal.flush()
                del self._unsaved[0]

    def describe(self, outline: Outline, runs: list[Record]) -> None:
        """Write the manifest. `runs` has each run's place, and its key in the journal if known."""
        manifest = {
            "evosel_study_format": FORMAT,
            "seed": outline.seed,
            "versions": library_versions(),
            "study": outline.to_plain(),
            "runs": runs,
        }
        self.write(MANIFEST, lambda path: path.write_text(json.dumps(manifest) + "\n", "utf-8"))

    def write(self, name: str, write: Callable[[Path], object]) -> bool:
        """Replace that file with what `write` puts in a temporary one, and say if it worked."""
        with self._noting_failure(name):
            (self.folder / name).parent.mkdir(exist_ok=True)
            with write_atomically(self.folder / name) as temporary:
                write(temporary)
        return name not in self.errors

    def remove(self, name: str) -> None:
        """Remove a file that an earlier study wrote and this one does not."""
        with self._noting_failure(name):
            (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
            self.errors.pop(name, None)
        except OSError as error:
            self.errors[name] = f"could not write {self.folder / name}: {error.strerror or error}"

    def _refuse_other_files(self) -> None:
        # A journal without a manifest is a study's whose first write failed.
        if any(read_journal(self.folder)):
            return
        for name in _FILES:
            path = self.folder / name
            if path.exists() and path.stat().st_size:
                raise ValueError(
                    f"{path} is not a study's, and would be overwritten; "
                    "choose another output folder"
                )

    def _keep_earlier_release(self) -> None:
        """Copy another release's study to a folder of its own: this one cannot reuse its runs."""
        manifest = read_manifest(self.folder)
        if manifest is None:
            return
        release = manifest["versions"]["evosel"] if "versions" in manifest else "0.1.0"
        if "study" in manifest and release == library_versions()["evosel"]:
            return
        copy = self.folder / f"evosel-{Path(release).name}"
        while (copy / MANIFEST).exists():
            copy = copy.with_name(f"{copy.name}-later")
        try:
            copy.mkdir(exist_ok=True)
            for name in reversed(_FILES):  # the manifest is last, and so marks a whole copy
                if (self.folder / name).is_dir():
                    shutil.copytree(self.folder / name, copy / name, dirs_exist_ok=True)
                elif (self.folder / name).exists():
                    shutil.copy2(self.folder / name, copy / name)
        except OSError as error:
            raise OSError(
                f"{self.folder} holds a study by evosel {release}, which could not be copied to "
                f"{copy} to keep it: {error}"
            ) from error
