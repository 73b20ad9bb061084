"""Puts the date and a firing's payload into an errand's words. A payload is quoted, and never filled in."""

import re
from dataclasses import dataclass
from datetime import date

from foundation import limits
from foundation.prompts import render_prompt
from foundation.text import one_line
from tasks.attachments import File

_DATE = re.compile(r"\{\{ *date *\}\}", re.IGNORECASE)
_PAYLOAD = re.compile(r"\{\{ *payload *\}\}", re.IGNORECASE)
# A longer one would crowd out the brief, so it is attached.
LONGEST_QUOTED = 20_000


@dataclass(frozen=True)
class Filling:
    day: date
    # None for a schedule.
    payload: str | None

    def title(self, text: str) -> str:
        return one_line(self._with(text, "…"), limits.TITLE)

    def input(self, text: str) -> str:
        return self._with(text, _quoted(self.payload) if self.payload else "(no data)")

    def brief(self, text: str) -> tuple[str, list[File]]:
        """The payload goes where the text has its blank, or else at the end."""
        if not self.payload:
            return self.input(text), []
        text = text if _PAYLOAD.search(text) else text + "\n\n{{payload}}"
        if len(self.payload) <= LONGEST_QUOTED:
            return self.input(text), []
        file = File("trigger-payload.txt", self.payload.encode(), "text/plain")
        return self._with(text, render_prompt("triggers/attached", filename=file.name)), [file]

    def _with(self, text: str, words: str) -> str:
        text = _DATE.sub(self.day.isoformat(), text)
        return text if self.payload is None else _PAYLOAD.sub(lambda _: words, text, count=1)


def _quoted(payload: str) -> str:
    """In a fence that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", payload)), default=0))
    return render_prompt("triggers/quoted", fence=fence, payload=payload) + "\n"
