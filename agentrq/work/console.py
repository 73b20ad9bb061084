"""The lines that a person sees in the terminal."""

import time
from contextlib import suppress

from foundation.terminal import plain
from foundation.text import one_line


class Console:
    def __init__(self, secret: str = "") -> None:
        self._secret = secret

    def say(self, text: str) -> None:
        # A terminal that has gone away is no reason to abandon a task.
        with suppress(OSError, UnicodeError):
            print(time.strftime("%H:%M:%S"), self.printable(text), flush=True)

    def printable(self, text: str) -> str:
        """Titles and errors come from elsewhere, so they may hold anything."""
        text = plain(text)
        return one_line(text.replace(self._secret, "[token]") if self._secret else text, 400)
