"""What can go wrong, by how far it reaches, and the lines that a person sees in the terminal."""

import time
from contextlib import suppress

from foundation.text import one_line, plain


class Fatal(Exception):
    """No task can be done until a person changes something."""


class UsageLimit(Exception):
    """No task can be done for a while: for `seconds`, if the agent said how long."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


class Refusal(Exception):
    """The server said no to one call."""


class TaskFailed(Exception):
    """The command gave no result for one task."""


class Console:
    def __init__(self, secret: str = "") -> None:
        self._secret = secret
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        # A terminal that has gone away is no reason to abandon a task.
        with suppress(OSError, UnicodeError):
            print(time.strftime("%H:%M:%S"), self.printable(text), flush=True)

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def printable(self, text: str) -> str:
        """Make text safe for a terminal. Titles and errors come from elsewhere, so they may hold anything."""
        text = plain(text)
        return one_line(text.replace(self._secret, "[token]") if self._secret else text, 400)
