"""Standard input and output. Standard output has only the result."""

import json
import os
import re
import shlex
import stat
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from agentrq.cli.ask.server import Json, Stop
from foundation.text import one_line, plain

_QUIET_SECONDS = 5


class Streams:
    def __init__(self, secret: str, as_json: bool, url: str | None) -> None:
        self._secret, self._as_json, self._url = secret, as_json, url
        self._last_said = ""
        # The cursor stands after a prompt.
        self.is_prompting = False

    def read_input(self, most: int) -> bytes | None:
        """Read standard input if it is a pipe or a file. A terminal and /dev/null are devices."""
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
        """Print a line of progress, once for as long as it stays the same."""
        if text != self._last_said:
            self._last_said = text
            self.tell([self._printable(text)])

    def tell(self, lines: Sequence[str]) -> None:
        """Print lines on standard error, below any prompt that was left unanswered."""
        lines, self.is_prompting = [""] * self.is_prompting + [*lines], False
        with suppress(OSError):
            print(*map(plain, lines), sep="\n", file=sys.stderr, flush=True)

    def open_prompt(self, question: str) -> None:
        if not self.is_prompting:
            self.is_prompting, self._last_said = True, ""
            with suppress(OSError):
                print(question, end=" ", file=sys.stderr, flush=True)

    def command(self, *arguments: str) -> str:
        """Write out another call of this command, to the same server."""
        return shlex.join(["agentrq", "ask", *(["--url", self._url] if self._url else []), *arguments])

    def show_submitted(self, work: Json) -> None:
        self._write(json.dumps(work) if self._as_json else plain(work["id"]))

    def show_result(self, work: Json, goal: str) -> None:
        output, answer = work["output"] or {}, work.get("answer") or {}
        text = (output or answer).get("text", "")
        if work["outcome"] == "replied":
            text = _with_links_below(text)
        for missing in answer.get("missing", []):
            self.say(f"Missing from the answer: {missing}")
        if output.get("problem"):
            self.say(f"The output may be unusable: {output['problem']}")
        if names := [file["filename"] for file in (output or answer).get("files", [])]:
            self.say(f"Its files are at {work['url']}: {', '.join(names)}")
        if not text:
            self.say("It is done, and has no text.")
        if self.is_prompting:
            self.tell([])
        self._write(json.dumps(work) if self._as_json else plain(text))
        command = self.command("--follow-up", work["id"], "--wait", goal, "TEXT")
        self.say(f"To continue{'' if work['outcome'] else ', once it is approved'}: {command}")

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


def _with_links_below(markdown: str) -> str:
    """Number the links and list each address once at the end, which a terminal shows more readably."""
    numbers: dict[str, int] = {}
    text = re.sub(
        r"\]\((\S+?)\)", lambda link: f"][{numbers.setdefault(link[1], len(numbers) + 1)}]", markdown
    )
    return "\n".join([text, "", *(f"[{number}]: {url}" for url, number in numbers.items())]).rstrip()
