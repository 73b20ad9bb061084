import pytest

from foundation.errors import Refused
from foundation.files import child, reader


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Only for speed: the tests of the doors start the real process."""

    def answer(job, kind, data, seconds):
        reply = child.answer(job, kind, data)
        if "refusal" in reply:
            raise Refused(reply["refusal"])
        return reply["result"]

    monkeypatch.setattr(reader, "in_own_process", answer)
    monkeypatch.setattr(reader, "_outcomes", {})
