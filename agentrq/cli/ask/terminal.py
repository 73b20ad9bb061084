"""The person's terminal, which is still there when standard input is a pipe."""

import os
import select
import sys
from contextlib import suppress

from agentrq.cli.ask.prompts import Prompt
from agentrq.cli.ask.streams import Streams

_LONGEST_LINE = 65_536


class Terminal:
    def __init__(self, descriptor: int, streams: Streams) -> None:
        self._descriptor, self._streams = descriptor, streams
        self._shown: Prompt | None = None
        # Until Ctrl-D.
        self.is_open = True

    def ask(self, prompt: Prompt, seconds: float) -> str | None:
        """Show a prompt, unless it is on the screen, and read what is entered in this time, if anything."""
        if prompt != self._shown:
            import termios

            # What was typed before it was shown is no answer to it.
            termios.tcflush(self._descriptor, termios.TCIFLUSH)
            self._shown = prompt
            self._streams.tell(["", *prompt.lines])
        self._streams.open_prompt(prompt.question)
        if not select.select([self._descriptor], [], [], seconds)[0]:
            return None
        line = b""
        with suppress(OSError):
            line = os.read(self._descriptor, _LONGEST_LINE)
        self.is_open, self._streams.is_prompting = bool(line), not line
        return line.decode(errors="replace").strip() if line else None


def open_terminal(streams: Streams) -> Terminal | None:
    """Open the terminal, unless standard error goes elsewhere or the command runs in the background."""
    with suppress(OSError):
        if sys.platform != "win32" and os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp():
            return Terminal(os.open("/dev/tty", os.O_RDONLY), streams)
    return None
