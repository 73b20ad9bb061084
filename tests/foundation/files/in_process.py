import pytest

from foundation.files import child, reader


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Only for speed: the tests of the doors start the real process."""
    monkeypatch.setattr(reader, "in_own_process", child.answer)
    monkeypatch.setattr(reader, "_outcomes", {})
