"""Separates reasoning in <think> tags from the answer."""

import re

from foundation.llm.json_text import is_json

OPEN = "<think>"
CLOSE = "</think>"
_NOT_SPACE = re.compile(r"\S|\Z")


class ThinkSplitter:
    """Only tags before the answer count: once the answer has begun, a tag is something it quotes."""

    def __init__(self) -> None:
        self._thinking = False
        self._answering = False
        # The end of the last piece, when it may be the start of a tag.
        self._held = ""

    def feed(self, piece: str) -> tuple[str, str]:
        """The answer and the reasoning that this piece makes certain."""
        text, self._held = self._held + piece, ""
        thoughts: list[str] = []
        at = 0
        while at < len(text) and not self._answering:
            at = self._think(text, at, thoughts) if self._thinking else self._look_for_tag(text, at)
        return text[at:], "".join(thoughts)

    def finish(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return ("", held) if self._thinking else (held, "")

    def _think(self, text: str, at: int, thoughts: list[str]) -> int:
        end = text.find(CLOSE, at)
        if end >= 0:
            thoughts.append(text[at:end])
            self._thinking = False
            return end + len(CLOSE)
        last = text.rfind("<", at)
        if last >= 0 and CLOSE.startswith(text[last:]):
            self._held = text[last:]
        thoughts.append(text[at : len(text) - len(self._held)])
        return len(text)

    def _look_for_tag(self, text: str, at: int) -> int:
        at = next(_NOT_SPACE.finditer(text, at)).start()
        ahead = text[at : at + len(CLOSE)]
        for tag in (OPEN, CLOSE):
            if ahead.startswith(tag):
                self._thinking = tag == OPEN
                return at + len(tag)
            if tag.startswith(ahead):
                self._held = ahead
                return len(text)
        self._answering = True
        return at


def split_unopened(text: str) -> tuple[str, str]:
    """The answer and the reasoning, where the chat template wrote the opening tag into the prompt."""
    before, tag, after = text.partition(CLOSE)
    quoted = before[-1:] == after[:1] and after[:1] in tuple("`'\" ")
    if not tag or quoted or OPEN in before or is_json(text):
        return text, ""
    return after, before
