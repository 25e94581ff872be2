"""Load a text file, plain or gzipped, as UTF-8."""

import gzip
import zlib
from pathlib import Path

from evosel.files.source import check_fits, is_gzipped

_SAMPLE_BYTES = 1 << 22


def load_text(path: Path, encoding: str) -> bytes:
    """The whole file. It stays in memory, so that output matches it even if the file changes."""
    try:
        if path.is_file():
            _check_size(path)
        data = gzip.decompress(path.read_bytes()) if is_gzipped(path) else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a complete gzip file ({error})") from None
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise ValueError(
            f"line {line} is not {encoding} text (byte {data[error.start]:#04x}); name the "
            "encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None


def _check_size(path: Path) -> None:
    """Judge the whole file by its start."""
    with path.open("rb") as file:
        sample = (gzip.GzipFile(fileobj=file) if is_gzipped(path) else file).read(_SAMPLE_BYTES)
        scale = path.stat().st_size / max(file.tell(), 1)
    cells = max(map(sample.count, b",;\t|")) + sample.count(b"\n")
    check_fits(cells * scale, len(sample) * scale)
