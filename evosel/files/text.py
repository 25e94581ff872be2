"""Read a text file, plain or gzipped, as blocks of UTF-8."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from evosel.files.source import check_fits, is_gzipped

BLOCK_SIZE = 1 << 23

_BROKEN_GZIP = (gzip.BadGzipFile, EOFError, zlib.error)
_ENCODING_ADVICE = "name the encoding, such as --encoding cp1252 or --encoding utf-16"


def text_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """The file's text, some megabytes at a time. Each block ends where a line does."""
    opener = gzip.open if is_gzipped(path) else open
    line = 1
    # A byte that cannot be decoded gets through, and stops `encode`, which tells where it is.
    with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as file:
        try:
            while text := file.read(BLOCK_SIZE) + file.readline():
                yield text.encode()
                line += text.count("\n")
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise ValueError(f"line {line} is not {encoding} text; {_ENCODING_ADVICE}") from None
        except UnicodeError:
            raise ValueError(f"it is not {encoding} text; {_ENCODING_ADVICE}") from None
        except _BROKEN_GZIP as error:
            raise ValueError(f"it is not a complete gzip file ({error})") from None


def lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    """The lines of those blocks, each with its own line end."""
    for block in blocks:
        yield from io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", newline="")


def check_text_fits(path: Path) -> None:
    """Refuse a file that is too large to select from, judging the whole by its start."""
    if not path.is_file():  # a pipe can be read only once
        return
    with path.open("rb") as file:
        try:
            sample = (gzip.GzipFile(fileobj=file) if is_gzipped(path) else file).read(BLOCK_SIZE)
        except _BROKEN_GZIP:
            return  # `text_blocks` says what is wrong
        scale = path.stat().st_size / max(file.tell(), 1)
    cells = max(map(sample.count, b",;\t|")) + sample.count(b"\n")
    check_fits(cells * scale, len(sample) * scale)
