import pytest

from evosel.files import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, target=None, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, target, **options)

    return read
