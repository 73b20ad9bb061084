"""Submits work and follows it to its result, on any server."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import monotonic, sleep
from typing import TypeVar

from agentrq.cli.ask.prompts import (
    Prompt,
    answer_to,
    output_prompt,
    plan_prompt,
    question_lines,
    question_prompt,
)
from agentrq.cli.ask.server import Collection, Exit, Json, Post, Server, Stop, Throttled, Unavailable, Unknown
from agentrq.cli.ask.streams import Streams
from agentrq.cli.ask.terminal import Terminal
from foundation.text import storable

# Long enough for a restart.
OUTAGE_SECONDS = 60
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 2.0
T = TypeVar("T")
_ID = re.compile("[0-9A-Za-z]{11}")
_PAGE = re.compile(rf"/(?P<kind>requests|tasks|review)/(?P<id>{_ID.pattern})(?:[/?#]|$)")
_ENDINGS = {
    "rejected": (Exit.REJECTED, "It was rejected."),
    "failed": (Exit.FAILED, "It failed."),
    "cancelled": (Exit.CANCELLED, "It was cancelled."),
    "superseded": (Exit.CANCELLED, "It was cancelled."),
    "moved": (Exit.CANCELLED, "It was moved to a workspace that this token cannot see."),
}


class Submission:
    def __init__(
        self, server: Server, streams: Streams, terminal: Terminal | None, timeout: int | None
    ) -> None:
        self._server, self._streams, self._terminal, self._timeout = server, streams, terminal, timeout
        self._deadline = monotonic() + (timeout or math.inf)
        self._collection: Collection = "requests"
        self._pause = FIRST_PAUSE
        self._declined: list[Prompt] = []
        self.work: Json = {}

    def submit(self, body: Json, workspace: str | None) -> None:
        if workspace:
            self._collection, body = "tasks", body | {"workspace": workspace}
        self._start(Post(self._collection, body))

    def follow_up(self, earlier: str, body: Json) -> None:
        collection, work = self._find(earlier, "--follow-up")
        fields = {name: value for name, value in body.items() if name not in ("brief", "title")}
        if not self._terminal and self._was_passed_on(work):
            fields["about"] = "work"
        link = "taskId" if collection == "tasks" else "requestId"
        self._start(Post("follow-ups", fields | {"text": body["brief"], link: work["id"]}))

    def answer(self, asking: str, typed: str) -> None:
        collection, work = self._find(asking, "--answer")
        if collection == "tasks":
            raise Stop(Exit.REFUSED, f"--answer takes a request, and this is a task: {work['url']}")
        self.work = self._post(answer_to(work, typed))
        self._streams.say(f"Answered the question: {self.work['url']}")

    def wait_for(self, goal: str) -> Json:
        """Poll until the work reaches `goal`, which is "output" or "approved"."""
        while not self._has_reached(goal):
            if self._terminal and self._terminal.is_open and (prompt := self._prompt()):
                self._consult(self._terminal, prompt)
            elif self.work["state"] == "asking":
                raise self._left_asking(goal)
            else:
                self._streams.say(f"{_progress(self.work)} {self.work['url']}")
                self._rest()
            self.work = self._with_retries(lambda: self._read(goal))
        return self.work

    def _start(self, post: Post) -> None:
        self.work = self._post(post)
        self._streams.say(f"Submitted the {self._collection.removesuffix('s')}: {self.work['url']}")
        self._with_retries(self._warn_if_idle)

    def _post(self, post: Post) -> Json:
        # An argument can hold bytes that are not text.
        post = replace(post, body=json.loads(storable(json.dumps(post.body, ensure_ascii=False))))
        return self._with_retries(lambda: self._server.post(post, self._seconds_left()))

    def _was_passed_on(self, work: Json) -> bool:
        """Whether its thread came from another system, so that a script's follow-up may be a customer's."""
        with suppress(Unknown):
            work = self._find(work["threadId"], "--follow-up")[1] if work.get("threadId") else work
        return any(map(work.get, ("reference", "sourceUrl", "metadata")))

    def _find(self, named: str, flag: str) -> tuple[Collection, Json]:
        """Read the request or the task that an id or a page's address names."""
        collections: list[Collection] = ["requests", "tasks"]
        if page := _PAGE.search(named := named.strip()):
            named, collections = page["id"], ["requests" if page["kind"] == "requests" else "tasks"]
        elif not _ID.fullmatch(named):
            raise Stop(Exit.USAGE, f"{flag} takes the id or the URL of a request or a task.")
        for each in collections:
            with suppress(Unknown):
                return each, self._get(each, named)
        raise Unknown(f"There is no request or task {named}, or this token cannot see it.")

    def _consult(self, terminal: Terminal, prompt: Prompt) -> None:
        """Wait for the person for one pause only, since the same can be done on the page meanwhile."""
        typed = terminal.ask(prompt, self._next_pause())
        if typed is None:
            return
        self._pause = FIRST_PAUSE
        if post := prompt.post_for(typed):
            try:
                self._post(post)
                return
            except Stop as stop:
                if stop.exit != Exit.REFUSED:
                    raise
                self._streams.say(str(stop))
        if typed and prompt.is_optional:
            self._declined.append(prompt)

    def _prompt(self) -> Prompt | None:
        """Find what the person at the terminal can settle, and has not left to the page."""
        work, reason = self.work, (self.work["waiting"] or {}).get("reason")
        if reason == "question":
            return question_prompt(work)
        if reason not in ("plan", "review") or not self._may_review:
            return None
        prompts = [plan_prompt(work)] if reason == "plan" else map(output_prompt, self._tasks_in_review())
        return next((each for each in prompts if each and each not in self._declined), None)

    def _tasks_in_review(self) -> Iterator[Json]:
        if self._collection == "tasks":
            yield self.work
        for step in self.work.get("steps", []):
            # A step with items has too many outputs for a terminal.
            if step["state"] == "in_review" and len(step["taskIds"]) == 1:
                yield self._get("tasks", step["taskIds"][0])

    def _get(self, collection: Collection, work_id: str) -> Json:
        return self._with_retries(lambda: self._server.read(collection, work_id, self._seconds_left()))

    @cached_property
    def _may_review(self) -> bool:
        return self._with_retries(lambda: self._server.may_review(self._seconds_left()))

    def _left_asking(self, goal: str) -> Stop:
        self._streams.tell(question_lines(self.work))
        command = self._streams.command("--answer", self.work["id"], "--wait", goal, "NUMBER_OR_TEXT")
        return Stop(Exit.ASKING, f"Answer with `{command}`, or at {self.work['url']}", self.work)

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
        if work["outcome"] and not work.get("movedToId"):
            exit, message = _ENDINGS.get(work["outcome"], (Exit.FAILED, f"It ended as {work['outcome']}."))
            raise Stop(exit, f"{message} {work['stateNote'] or ''} {work['url']}", work)
        return False

    def _with_retries(self, call: Callable[[], T]) -> T:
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
        sleep(self._next_pause(seconds))

    def _next_pause(self, seconds: float | None = None) -> float:
        """Say how long it is until the next poll, leaving one last look at the deadline."""
        left = self._deadline - monotonic()
        if left <= 0 or (seconds and seconds > left):
            raise self._stop(Exit.TIMED_OUT, f"There is no result within {self._timeout} s.")
        pause, self._pause = min(seconds or self._pause, left), min(self._pause * 1.3, LONGEST_PAUSE)
        return pause

    def _seconds_left(self) -> float:
        return max(self._deadline - monotonic(), 2)

    def _stop(self, exit: Exit, message: str) -> Stop:
        kept = f" The work is not cancelled: {self.work['url']}" if self.work else ""
        return Stop(exit, message + kept, self.work)


def _is_result(work: Json, goal: str) -> bool:
    """Whether an output counts: only once it is a person's turn, since it may be under revision before."""
    is_in_review = (work["waiting"] or {}).get("reason") in ("review", "escalation")
    return work["outcome"] in ("approved", "replied") or (
        goal == "output" and is_in_review and bool(work["output"])
    )


def _progress(work: Json) -> str:
    if work.get("movedToId"):
        return "It was moved to another workspace. Following it there."
    if work["waiting"]:
        return f"Waiting for a person. {work['waiting']['message']}"
    if work["state"] in ("routing", "planning"):
        return f"Waiting for the supervisor, which is {work['state']}."
    if work["state"] == "consulting":
        return "Waiting for the supervisor, which is looking it up."
    if {step["state"] for step in work.get("steps", [])} == {"approved"}:
        return "Waiting for the answer."
    if work["state"] == "in_review":
        return "Waiting for the automatic review."
    return "Waiting for a revision." if work["output"] else "Waiting for the worker."
