"""A routed request to its output in review, beside two libraries that delegate: time, calls and bytes."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from benchmarks.speed.figures import check, milliseconds, show
from benchmarks.speed.peers.running import peer
from benchmarks.speed.stage import MISSIONS, Stage, embedded, team, wait_until
from tests.model_server import AnyReply, Body, Json, ModelServer

ROUNDS, WARM_UP = 30, 3
SURE = "Answer a customer's question about the refund of invoice {}."
UNSURE = "Sort out what Dana wrote about number {}."
ANSWER = "The refund is on its way."
# For what a contender does after its answer, so that the next one does not pay for it.
REST_SECONDS = 0.1


@dataclass
class Contender:
    # Returns the seconds that it took, and the answer.
    ask: Callable[[str], tuple[float, str]]
    text: str = SURE
    seconds: list[float] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def take_turn(self, number: int, model: ModelServer) -> None:
        model.requests.clear()
        seconds, answer = self.ask(self.text.format(number))
        if answer != ANSWER:
            raise RuntimeError(f"The answer was {answer!r}.")
        time.sleep(REST_SECONDS)
        if number >= WARM_UP:
            self.seconds.append(seconds)
            self.calls.append(len(model.requests))
            self.sizes.append(sum(len(json.dumps(body, separators=(",", ":"))) for body in model.requests))

    @property
    def time(self) -> float:
        return median(self.seconds)

    @property
    def cost(self) -> str:
        return f"{max(self.calls)}, {median(self.sizes):,.0f} bytes"


def reply(body: Json) -> AnyReply:
    """Every supervisor is told to choose Billing, and every worker gives the same answer."""
    if body.get("stream"):
        choice = {"reason": "It is about money.", "choice": "Billing", "certainty": "high"}
        return json.dumps(choice) if "response_format" in body else ANSWER
    tools = {tool["function"]["name"] for tool in body.get("tools", ())}
    handovers = {
        "transfer_to_billing": {},
        "delegate_work_to_coworker": {"task": "Answer it.", "context": "A refund.", "coworker": "Billing"},
    }
    message, ending = {"role": "assistant", "content": ANSWER}, "stop"
    if (names := tools & handovers.keys()) and all(turn["role"] != "tool" for turn in body["messages"]):
        function = {"name": (name := names.pop()), "arguments": json.dumps(handovers[name])}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        message, ending = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    choices = [{"index": 0, "message": message, "finish_reason": ending}]
    return Body({"id": f"chat-{time.time_ns()}", "model": body["model"], "choices": choices, "usage": usage})


def through_the_api(stage: Stage, model: ModelServer) -> Callable[[str], tuple[float, str]]:
    for name, mission in MISSIONS.items():
        stage.admin.create_workspace(name, mission)
    api = stage.api()

    def ask(text: str) -> tuple[float, str]:
        before, started = stage.count("in_review"), time.perf_counter()
        api.post("/api/v1/requests", json={"brief": text}).raise_for_status()
        wait_until(lambda: model.requests and stage.count("in_review") > before, pause=0.001)
        seconds = time.perf_counter() - started
        return seconds, stage.value("SELECT text FROM tasks_output ORDER BY created_at DESC LIMIT 1")

    return ask


def race(model: ModelServer, *contenders: Contender) -> None:
    for number in range(WARM_UP + ROUNDS):
        for contender in contenders:
            contender.take_turn(number, model)


def compare(ours: Contender, name: str, theirs: Contender, *, most: float) -> None:
    ratio = ours.time / theirs.time
    figure = f"{milliseconds(theirs.time)}; ours {ratio:.2f}x"
    check(f"  {name}", figure, f"at most {most:g}x", ratio <= most)


def main() -> None:
    with ModelServer() as model:
        model.default = reply
        with (
            peer("langgraph", model.url, MISSIONS) as graph,
            peer("crewai", model.url, MISSIONS) as crew,
            embedded(model) as stage,
        ):
            ask = through_the_api(stage, model)
            sure, unsure, langgraph, crewai = (
                Contender(ask),
                Contender(ask, UNSURE),
                *map(Contender, (graph, crew)),
            )
            race(model, sure, langgraph, crewai, unsure)
        show("A routed request on SQLite, median", milliseconds(sure.time))
        compare(sure, "langgraph-supervisor with SqliteSaver", langgraph, most=1)
        compare(sure, "CrewAI hierarchical", crewai, most=0.5)
        show("  when routing is unsure", milliseconds(unsure.time))
        check("Model calls and bytes, routing sure", sure.cost, "1 call", max(sure.calls) == 1)
        check("Model calls and bytes, routing unsure", unsure.cost, "2 calls", set(unsure.calls) == {2})
        show("  langgraph-supervisor", langgraph.cost)
        show("  CrewAI hierarchical", crewai.cost)

        with team(model) as stage:
            database = stage.installation.environment["DATABASE_URL"]
            with peer("langgraph", model.url, MISSIONS, database) as graph:
                sure, langgraph = Contender(through_the_api(stage, model)), Contender(graph)
                race(model, sure, langgraph)
        show("A routed request on PostgreSQL and Redis, median", milliseconds(sure.time))
        compare(sure, "langgraph-supervisor with PostgresSaver", langgraph, most=1)
