"""Turns what a command prints into plain text of a bounded size."""

import codecs
import re

_STRING = r"[\]PX^_][^\x07\x1b\n]{0,2000}"  # such as a window title or a link's address
ESCAPE = re.compile(rf"\x1b(?:\[[0-?]*[ -/]*[@-~]|{_STRING}(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]{{0,100}}[ -/]{{0,4}}|{_STRING}\x1b?|[ -/]{{0,4}})\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Without terminal codes, and with one kind of line end."""
    return _CONTROL.sub("", ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


class Decoder:
    """Decodes bytes so that no piece ends inside a character or a terminal code."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def decode(self, chunk: bytes) -> str:
        """An empty chunk marks the end."""
        text = self._held + self._utf8.decode(chunk, final=not chunk)
        unfinished = _UNFINISHED.search(text) if chunk else None
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return text[:end]


class Head:
    """The start of a text."""

    def __init__(self, limit: int) -> None:
        self.text, self.is_cut_off, self._limit = "", False, limit

    def add(self, text: str) -> None:
        room = self._limit - len(self.text)
        self.text += text[:room]
        self.is_cut_off = self.is_cut_off or bool(text[room:].strip())


class Tail:
    """The end of a text."""

    def __init__(self, limit: int) -> None:
        self.text, self._left_out, self._limit = "", 0, limit

    def add(self, text: str) -> None:
        text = self.text + text
        self._left_out += max(0, len(text) - self._limit)
        self.text = text[-self._limit :]

    def take(self) -> str:
        text = f"[{self._left_out:,} characters left out]\n{self.text}" if self._left_out else self.text
        self.text, self._left_out = "", 0
        return text.strip()
