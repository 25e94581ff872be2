import pytest

from evosel.studies.reporting import output


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes most of the time of a small study that has an output folder."""
    monkeypatch.setattr(output, "_write_pictures", lambda study, store: {})
