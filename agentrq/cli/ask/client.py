"""Submits work and follows it to its result, on any server. Standard output has only the result."""

import base64
import json
import math
import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from time import monotonic, sleep
from typing import Any, Literal, Protocol

from foundation import limits
from foundation.text import one_line, plain, storable

Collection = Literal["tasks", "requests"]
Json = dict[str, Any]
_QUIET_SECONDS = 5
# Beside a text, longer input is attached, so that the text is not lost in it.
LONGEST_ADDED = 50_000
_MOST_BYTES = limits.FILE_BYTES_A_MESSAGE
_DIFF = re.compile(r"diff --git a/.+? b/(.+)|--- .+\n\+\+\+ (?:b/)?([^\t\n]+)")
_NO_TEXT = 'Say what you need, as in: agentrq ask "Summarise this." --file notes.md, or pipe it in.'
# Long enough for a restart.
OUTAGE_SECONDS = 60
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 2.0


class Unavailable(Exception):
    """The server cannot answer now, and trying again may help."""


class Throttled(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"The token is over its rate limit. Trying again in {seconds} s.")
        self.seconds = seconds


class Server(Protocol):
    """A server, here or elsewhere, that answers as the REST API does within the caller's `seconds`."""

    def submit(self, collection: Collection, body: Json, seconds: float) -> Json:
        """Submit the work. It is safe to call again after `Unavailable`."""

    def read(self, collection: Collection, work_id: str, seconds: float) -> Json: ...

    def why_idle(self) -> str:
        """Say why the work cannot start, if it is known that nothing is running to do it."""


class Exit(IntEnum):
    """The ways in which the command ends. docs/cli.md lists them."""

    DONE = 0
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    REJECTED = 5
    FAILED = 6
    CANCELLED = 7
    TIMED_OUT = 8


class Stop(Exception):
    """Ends the command. `work` is the task or the request as it was last seen, if it was submitted."""

    def __init__(self, exit: Exit, message: str, work: Json | None = None) -> None:
        super().__init__(message)
        self.exit, self.work = exit, work


class Streams:
    def __init__(self, secret: str, as_json: bool) -> None:
        self._secret, self._as_json = secret, as_json
        self._last_said = ""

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


def body_of(text: str, title: str, paths: Sequence[Path], streams: Streams | None) -> Json:
    """Put the text, the files and, with `streams`, standard input together as the body of a call."""
    # By custom, "-" stands for standard input.
    brief = "" if text == "-" else storable(text).strip()
    files = [(path.name, _read(path)) for path in paths]
    piped = streams.read_input(_MOST_BYTES + 1) if streams else None
    if piped is not None:
        if not piped.strip():
            advice = " To send only the text, add --no-stdin." if brief else ""
            raise Stop(Exit.USAGE, f"Standard input is empty, so nothing was submitted.{advice}")
        diff = _DIFF.match(piped[:4000].decode(errors="replace"))
        if diff and not brief:
            title = title or one_line(f"Diff starting with {diff[1] or diff[2]}", limits.TITLE)
        brief = _with_input(brief, piped, bool(diff), files)
    if not brief:
        raise Stop(Exit.USAGE, _NO_TEXT)
    if len(files) > limits.FILES_A_MESSAGE:
        raise Stop(Exit.REFUSED, f"There are {len(files)} files; the limit is {limits.FILES_A_MESSAGE}.")
    if sum(len(content) for _, content in files) > _MOST_BYTES:
        raise Stop(Exit.REFUSED, f"The input and files have more than {_MOST_BYTES // 10**6} MB together.")
    attachments = [{"filename": name, "data": base64.b64encode(data).decode()} for name, data in files]
    return {"brief": brief, "title": title, "attachments": attachments}


def metadata_of(entries: Sequence[str]) -> Json:
    metadata: Json = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        if entry.lstrip().startswith("{"):
            try:
                metadata |= json.loads(entry)
                json.dumps(metadata, allow_nan=False)
            except (ValueError, RecursionError) as error:
                raise Stop(Exit.USAGE, f"--metadata is not valid JSON: {error}.") from None
        elif name and has_value:
            metadata[name] = value
        else:
            raise Stop(Exit.USAGE, f"--metadata takes NAME=VALUE or a JSON object, not “{entry}”.")
    return metadata


def _with_input(brief: str, piped: bytes, is_diff: bool, files: list[tuple[str, bytes]]) -> str:
    """Add standard input to the brief, or else to `files`."""
    text = _as_text(piped)
    if text is not None and not (brief and len(text) > LONGEST_ADDED):
        joined = f"{brief}\n\n{_fenced_diff(text) if is_diff else text}".strip()
        if len(joined) <= limits.BRIEF:
            return joined
    name = "stdin.diff" if is_diff else "stdin" if text is None else "stdin.txt"
    files.append((name, piped))
    return brief or f"The work is in the attached file, {name}."


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _fenced_diff(diff: str) -> str:
    """Put a diff in a code fence, since Markdown would turn its lines into lists."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", diff))])
    return "\n".join([f"{fence}diff", diff.removesuffix("\n"), fence])


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise Stop(Exit.USAGE, f"Cannot read {path} ({error.strerror}).") from None


_ENDINGS = {
    "rejected": (Exit.REJECTED, "It was rejected."),
    "failed": (Exit.FAILED, "It failed."),
    "cancelled": (Exit.CANCELLED, "It was cancelled."),
    "superseded": (Exit.CANCELLED, "It was cancelled."),
    "moved": (Exit.CANCELLED, "It was moved to a workspace that this token cannot see."),
}


class Submission:
    def __init__(self, server: Server, streams: Streams, timeout: int | None) -> None:
        self._server, self._streams, self._timeout = server, streams, timeout
        self._deadline = monotonic() + (timeout or math.inf)
        self._collection: Collection = "requests"
        self._pause = FIRST_PAUSE
        self.work: Json = {}

    def submit(self, body: Json, workspace: str | None) -> None:
        if workspace:
            self._collection, body = "tasks", body | {"workspace": workspace}
        # An argument can hold bytes that are not text.
        body = json.loads(storable(json.dumps(body, ensure_ascii=False)))
        self.work = self._with_retries(
            lambda: self._server.submit(self._collection, body, self._seconds_left())
        )
        self._streams.say(f"Submitted the {self._collection.removesuffix('s')}: {self.work['url']}")
        self._with_retries(self._warn_if_idle)

    def wait_for(self, goal: str) -> Json:
        """Poll until the work reaches `goal`, which is "output" or "approved"."""
        while not self._has_reached(goal):
            self._rest()
            self.work = self._with_retries(lambda: self._read(goal))
        return self.work

    def _warn_if_idle(self) -> Json:
        if idle := self._server.why_idle():
            self._streams.say(idle)
        return self.work

    def _read(self, goal: str) -> Json:
        work_id = self.work.get("movedToId") or self.work["id"]
        work = self._server.read(self._collection, work_id, self._seconds_left())
        if not (work["outcome"] or _is_result(work, goal)) and (idle := self._server.why_idle()):
            raise Unavailable(idle)
        return work

    def _has_reached(self, goal: str) -> bool:
        work = self.work
        if _is_result(work, goal):
            return True
        if work.get("movedToId"):
            self._streams.say("It was moved to another workspace. Following it there.")
        elif work["outcome"]:
            exit, message = _ENDINGS.get(work["outcome"], (Exit.FAILED, f"It ended as {work['outcome']}."))
            raise Stop(exit, f"{message} {work['stateNote'] or ''} {work['url']}", work)
        else:
            self._streams.say(f"{_progress(work)} {work['url']}")
        return False

    def _with_retries(self, call: Callable[[], Json]) -> Json:
        give_up_at = None
        while True:
            try:
                return call()
            except Throttled as throttled:
                self._streams.say(str(throttled))
                give_up_at = None
                self._rest(throttled.seconds)
            except Unavailable as trouble:
                give_up_at = give_up_at or monotonic() + OUTAGE_SECONDS
                if monotonic() >= give_up_at or (not self.work and monotonic() >= self._deadline):
                    raise self._stop(Exit.UNREACHABLE, str(trouble)) from None
                self._streams.say(f"{trouble} Trying for up to {OUTAGE_SECONDS} s.")
                self._rest()
            except Stop as stop:
                stop.work = self.work
                raise

    def _rest(self, seconds: float | None = None) -> None:
        """Sleep until the next poll, leaving one last look at the deadline."""
        left = self._deadline - monotonic()
        if left <= 0 or (seconds and seconds > left):
            raise self._stop(Exit.TIMED_OUT, f"There is no result within {self._timeout} s.")
        sleep(min(seconds or self._pause, left))
        self._pause = min(self._pause * 1.3, LONGEST_PAUSE)

    def _seconds_left(self) -> float:
        return max(self._deadline - monotonic(), 2)

    def _stop(self, exit: Exit, message: str) -> Stop:
        kept = f" The work is not cancelled: {self.work['url']}" if self.work else ""
        return Stop(exit, message + kept, self.work)


def _is_result(work: Json, goal: str) -> bool:
    """Whether an output counts: only once it is a person's turn, since it may be under revision before."""
    is_in_review = (work["waiting"] or {}).get("reason") in ("review", "escalation")
    return work["outcome"] == "approved" or (goal == "output" and is_in_review and bool(work["output"]))


def _progress(work: Json) -> str:
    if work["waiting"]:
        return f"Waiting for a person. {work['waiting']['message']}"
    if work["state"] in ("routing", "planning"):
        return f"Waiting for the supervisor, which is {work['state']}."
    if work["state"] == "in_review":
        return "Waiting for the automatic review."
    return "Waiting for a revision." if work["output"] else "Waiting for the worker."
