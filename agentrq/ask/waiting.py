"""Submits work and follows it to its result, in the same way on any server."""

import json
import math
from collections.abc import Callable
from time import monotonic, sleep

from agentrq.ask.endings import Exit, Json, Stop
from agentrq.ask.server import Collection, Server, Throttled, Unavailable
from agentrq.ask.streams import Streams
from foundation.text import storable

# Long enough for a restart.
OUTAGE_SECONDS = 60
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 2.0
_ENDINGS = {
    "rejected": (Exit.REJECTED, "It was rejected."),
    "failed": (Exit.FAILED, "It failed."),
    "cancelled": (Exit.CANCELLED, "It was cancelled."),
    "superseded": (Exit.CANCELLED, "It was cancelled."),
    "moved": (Exit.CANCELLED, "It was moved to a workspace that this token cannot see."),
}


class Asking:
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
        self.work = self._patiently(lambda: self._server.submit(self._collection, body, self._seconds_left()))
        self._streams.say(f"Submitted the {self._collection.removesuffix('s')}: {self.work['url']}")
        self._patiently(self._warn_if_idle)

    def wait_for(self, goal: str) -> Json:
        """`goal` is "output" or "approved"."""
        while not self._has_reached(goal):
            self._rest()
            self.work = self._patiently(lambda: self._read(goal))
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

    def _patiently(self, call: Callable[[], Json]) -> Json:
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
        """There is one last look at the deadline."""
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
    """An output counts once it is a person's turn. Before that, it may be one that is being revised."""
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
