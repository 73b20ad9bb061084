"""Standard output has only the result. What came from elsewhere is printed without terminal codes."""

import json
import os
import stat
import sys
import threading
from contextlib import suppress

from agentrq.ask.endings import Json, Stop
from foundation.terminal import plain
from foundation.text import one_line

_QUIET_SECONDS = 5


class Streams:
    def __init__(self, secret: str, as_json: bool) -> None:
        self._secret, self._as_json = secret, as_json
        self._last_said = ""

    def read_input(self, most: int) -> bytes | None:
        """None unless a pipe or a file is there: a terminal and /dev/null are devices."""
        try:
            if sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
                return None
        except (OSError, ValueError):
            return None
        hint = "Waiting for standard input to end. If nothing is meant to come, use --no-stdin."
        reminder = threading.Timer(_QUIET_SECONDS, self.say, [hint])
        reminder.start()
        try:
            return sys.stdin.buffer.read(most)
        except OSError:
            # nohup leaves it open for writing only.
            return None
        finally:
            reminder.cancel()

    def say(self, text: str) -> None:
        """Progress, once for as long as it stays the same."""
        if text != self._last_said:
            self._last_said = text
            with suppress(OSError):
                print(self._printable(text), file=sys.stderr, flush=True)

    def show_submitted(self, work: Json) -> None:
        self._write(json.dumps(work) if self._as_json else plain(work["id"]))

    def show_result(self, work: Json) -> None:
        output, answer = work["output"] or {}, work.get("answer") or {}
        text = (output or answer).get("text", "")
        for missing in answer.get("missing", []):
            self.say(f"Missing from the answer: {missing}")
        if output.get("problem"):
            self.say(f"The output may be unusable: {output['problem']}")
        if names := [file["filename"] for file in output.get("files", [])]:
            self.say(f"Its files are at {work['url']}: {', '.join(names)}")
        if not text:
            self.say("It is done, and has no text.")
        self._write(json.dumps(work) if self._as_json else plain(text))

    def show_stop(self, stop: Stop) -> None:
        self.say(f"agentrq: {stop}")
        if self._as_json:
            error = {"code": stop.exit.name.lower(), "message": self._printable(str(stop))}
            self._write(json.dumps((stop.work or {}) | {"error": error}))

    def _printable(self, text: str) -> str:
        text = plain(text)
        return one_line(text.replace(self._secret, "[token]") if self._secret else text, 1000)

    def _write(self, text: str) -> None:
        if text:
            # UTF-8, whatever the locale.
            sys.stdout.buffer.write(text.removesuffix("\n").encode(errors="replace") + b"\n")
            sys.stdout.flush()
