"""Runs in the peers' environment. It delegates each line of its input, and prints the time and the answer."""

import json
import logging
import sys
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout

INSTRUCTION = "Give each request to the worker that suits it."
_kept_open = ExitStack()


def langgraph(model_url: str, missions: dict[str, str], database: str) -> Callable[[str], str]:
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.prebuilt import create_react_agent
    from langgraph_supervisor import create_supervisor

    opening = (PostgresSaver if database else SqliteSaver).from_conn_string(database or "checkpoints.sqlite3")
    saver = _kept_open.enter_context(opening)
    saver.setup()
    model = ChatOpenAI(model="test-model", base_url=model_url)
    workers = [
        create_react_agent(model, [], prompt=mission, name=name.lower().replace(" ", "_"))
        for name, mission in missions.items()
    ]
    graph = create_supervisor(workers, model=model, prompt=INSTRUCTION).compile(checkpointer=saver)

    def delegate(text: str) -> str:
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        return graph.invoke({"messages": [("user", text)]}, thread)["messages"][-1].content

    return delegate


def crewai(model_url: str, missions: dict[str, str], database: str) -> Callable[[str], str]:
    from crewai import LLM, Agent, Crew, Process, Task

    model = LLM(model="test-model", provider="openai", base_url=model_url)
    workers = [Agent(role=name, goal=mission, backstory="", llm=model) for name, mission in missions.items()]

    def delegate(text: str) -> str:
        # A crew holds its tasks, and refuses to run again with the manager that it has made.
        task = Task(description=text, expected_output="The finished work.")
        return (
            Crew(agents=workers, tasks=[task], process=Process.hierarchical, manager_llm=model).kickoff().raw
        )

    return delegate


if __name__ == "__main__":
    name, model_url, missions, database = sys.argv[1:]
    results = sys.stdout
    logging.disable(logging.WARNING)
    with redirect_stdout(sys.stderr):
        warnings.showwarning = lambda *warning: None
        delegate = {"langgraph": langgraph, "crewai": crewai}[name](model_url, json.loads(missions), database)
        for line in sys.stdin:
            started = time.perf_counter()
            answer = delegate(line.strip())
            print(json.dumps([time.perf_counter() - started, answer]), file=results, flush=True)
