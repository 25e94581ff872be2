"""Writes that leave either the old file or the whole new one."""

import errno

import pandas as pd
import pytest

from evosel.atomic import write_atomically


def test_a_failed_write_keeps_the_old_file_and_names_the_users_path(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="No space") as caught, write_atomically(path) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.filename, caught.value.errno) == (str(path), errno.ENOSPC)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("write", [lambda path: path.touch(), pd.DataFrame().to_csv])
def test_a_missing_folder_is_reported_under_the_users_path(write, tmp_path):
    path = tmp_path / "absent" / "kept.csv"
    with (
        pytest.raises(OSError, match=r"absent.{1,2}kept\.csv"),
        write_atomically(path) as temporary,
    ):
        write(temporary)


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="source"), write_atomically(tmp_path / "out"):
        (tmp_path / "source").read_text()


def test_a_name_of_the_greatest_length_can_be_written(tmp_path):
    path = tmp_path / ("n" * 248 + ".csv.gz")
    with write_atomically(path) as temporary:
        temporary.write_text("".join(temporary.suffixes[-2:]))
    assert path.read_text() == ".csv.gz"
