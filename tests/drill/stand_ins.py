"""The model provider and the tool server of a drill. Each keeps its own record, for the books."""

import json
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal

from tests.drill.workload import Bait
from tests.model_server import DONE, TICK, Chunks, Error, ModelServer, chunk
from tests.supervision.requests.requester import purpose_of
from tests.tasks.tools import server

TOOL = "desk__send"
# US dollars for a million tokens.
INPUT_PRICE, OUTPUT_PRICE = Decimal(2), Decimal(10)
OUTPUT_TOKENS = 7
ANSWER_SECONDS = 0.05


class Snare:
    """Holds the calls of the bait, and tells which processes made them."""

    def __init__(self):
        self.caught, self.released, self._spent = {}, threading.Event(), set()

    def reset(self):
        self.caught, self.released = {}, threading.Event()

    def catch(self, job, kind, process):
        """What the call must wait for, if it is held."""
        if job.bait != kind or job.name in self._spent:
            return None
        self._spent.add(job.name)
        self.caught[kind] = process
        return self.released


@dataclass
class Call:
    """A line of the provider's bill. No two have the same number of input tokens."""

    input_tokens: int
    purpose: str
    process: str
    ended_at: float | None = None

    @property
    def cost(self):
        return (self.input_tokens * INPUT_PRICE + OUTPUT_TOKENS * OUTPUT_PRICE) / 1_000_000


class Provider:
    """Each process has its name as its API key."""

    def __init__(self, workload, snare, port):
        self._workload, self._snare, self._port = workload, snare, port
        self._lock = threading.Lock()
        self.bill, self.last_caller = [], {}
        # Given a call, `trouble` returns what to send in place of its answer.
        self.trouble, self.troubled = None, 0

    def start(self):
        self._server = ModelServer(port=self._port)
        self._server.reply_to, self.url = self._reply_to, self._server.url
        self._server.__enter__()

    def stop(self):
        self._server.__exit__()

    @contextmanager
    def failing(self):
        """In turn with an error, and by breaking off in the middle of the answer."""

        def fail(bill):
            if self.troubled % 2:
                return Error(503, "The server is overloaded.")
            return Chunks(self._stream(bill(), [chunk(content="Half an ans")]), broken=True)

        with self._in_trouble(fail):
            yield

    @contextmanager
    def stalling(self):
        """A call that has stalled never goes on."""

        def silence(closing):
            yield chunk(content="Half an ans")
            closing.wait()

        with self._in_trouble(lambda bill: Chunks(self._stream(bill(), silence(self._server.closing)))):
            yield

    @contextmanager
    def _in_trouble(self, trouble):
        self.trouble, self.troubled = trouble, 0
        try:
            yield
        finally:
            self.trouble = None

    def _reply_to(self, body, headers, api):
        process = headers["authorization"].removeprefix("Bearer ")
        purpose = purpose_of(body) if len(body["messages"]) > 1 else "check"

        def bill():
            self.bill.append(Call(100 + len(self.bill), purpose, process))
            return self.bill[-1]

        with self._lock:
            if trouble := self.trouble:
                self.troubled += 1
                return trouble(bill)
            call = bill()
            return Chunks(self._stream(call, _answer(call, *self._think(call, body["messages"]))))

    def _stream(self, call, events):
        try:
            yield from events
        finally:
            call.ended_at = time.time()

    def _think(self, call, turns):
        """What to say, and what to wait for before the end."""
        if call.purpose == "check":
            return {"content": "OK"}, None
        if call.purpose == "planning":
            name = re.search(r"Carry out plan (P\d+)", turns[-1]["content"])[1]
            return {"content": self._workload.plans[name].written}, None
        # Examples come before the task, and its conversation after it.
        asked = [re.search(r"Do job (J\d+)", turn["content"] or "") for turn in turns]
        place = max(place for place, found in enumerate(asked) if found and turns[place]["role"] == "user")
        job, later = self._workload.jobs[asked[place][1]], [turn["role"] for turn in turns[place + 1 :]]
        if call.purpose == "learning":
            lesson = {"lesson": job.lesson, "quote": job.remark, "same_as": 0, "contradicts": 0}
            return {"content": json.dumps(lesson)}, None
        self.last_caller[job.name] = call.process
        if job.uses_tool and "tool" not in later:
            function = {"name": TOOL, "arguments": json.dumps({"text": job.name})}
            return {
                "tool_calls": [{"index": 0, "id": f"call_{call.input_tokens}", "function": function}]
            }, None
        hold = self._snare.catch(job, Bait.MODEL_CALL, call.process)
        return {"content": job.output(1 + later.count("user"))}, hold


def _answer(call, delta, hold):
    yield chunk(role="assistant", **delta)
    time.sleep(ANSWER_SECONDS)
    # Thinking aloud, or the call would count as stalled.
    while hold and not hold.wait(20 * TICK):
        yield chunk(reasoning_content="Hm. ")
    yield chunk("tool_calls" if "tool_calls" in delta else "stop")
    yield {"choices": [], "usage": {"prompt_tokens": call.input_tokens, "completion_tokens": OUTPUT_TOKENS}}
    yield DONE


class Desk(server.Server):
    """An MCP server whose one side effect is a count."""

    def __init__(self, workload, snare, provider):
        self.tools, self.effects = server.TOOLS[:1], Counter()
        self._workload, self._snare, self._provider = workload, snare, provider
        self._lock = threading.Lock()

    def caller_of(self, job_name):
        return self._provider.last_caller[job_name]

    def call(self, name, text):
        with self._lock:
            self.effects[text] += 1
        job = self._workload.jobs[text]
        if hold := self._snare.catch(job, Bait.TOOL_CALL, self.caller_of(text)):
            hold.wait()
        time.sleep(ANSWER_SECONDS)
        return {"content": [{"type": "text", "text": "Sent."}]}
