"""Writes that leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME_LENGTH = 50  # so that the temporary name is legal even if the real one is at the limit


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same suffixes, that replaces `path` on success.

    An `OSError` from the writing names `path`, and never the temporary file.
    """
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name[-_NAME_LENGTH:]}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        if error.filename is not None and temporary.name not in str(error.filename):
            raise  # it concerns another file
        if error.errno is None:  # a library's own message
            reason = str(error).replace(temporary.name, target.name)
            raise OSError(f"cannot write {path}: {reason}") from None
        reason = str(error.strerror).replace(temporary.name, target.name)
        raise OSError(error.errno, reason, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
