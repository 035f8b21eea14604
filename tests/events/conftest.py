import pytest

from forewarn.events import read_events


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file under a fresh folder, and give its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def tidy(saved):
    """The tidy table of a CSV's content."""
    return lambda content, **options: read_events(saved(content), **options).to_frame()
