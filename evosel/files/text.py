"""Read a text file, plain or gzipped, as blocks of UTF-8."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from evosel.files.source import check_fits, is_gzipped

BLOCK_BYTES = 1 << 23


def text_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """The file's text, some megabytes at a time. Each block ends where a line does."""
    decoder = codecs.getincrementaldecoder(encoding)()
    lines_before, unfinished_line = 0, b""
    with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        while True:
            data = _read_block(file)
            is_last = len(data) < BLOCK_BYTES
            try:
                text = unfinished_line + decoder.decode(data, is_last).encode()
            except UnicodeError as error:
                raise ValueError(_undecodable(error, encoding, lines_before)) from None
            if is_last:
                yield text
                return
            # A carriage return at the very end may be the first half of a CRLF.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            unfinished_line = text[end:]
            lines_before += text.count(b"\n")
            if end:
                yield text[:end]


def lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    """The lines of those blocks, each with its own line end."""
    for block in blocks:
        yield from io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", newline="")


def check_text_fits(path: Path) -> None:
    """Refuse a file that is too large to select from, judging the whole by its start."""
    if not path.is_file():  # a pipe can be read only once
        return
    with path.open("rb") as file:
        sample = _read_block(gzip.GzipFile(fileobj=file) if is_gzipped(path) else file)
        scale = path.stat().st_size / max(file.tell(), 1)
    cells = max(map(sample.count, b",;\t|")) + sample.count(b"\n")
    check_fits(cells * scale, len(sample) * scale)


def _read_block(file: io.BufferedIOBase) -> bytes:
    try:
        return file.read(BLOCK_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a complete gzip file ({error})") from None


def _undecodable(error: UnicodeError, encoding: str, lines_before: int) -> str:
    line, cause = lines_before + 1, str(error)
    if isinstance(error, UnicodeDecodeError):
        line = lines_before + len(error.object[: error.start + 1].splitlines())
        cause = f"byte {error.object[error.start]:#04x}"
    return (
        f"line {line} is not {encoding} text ({cause}); name the encoding, such as "
        "--encoding cp1252 or --encoding utf-16"
    )
