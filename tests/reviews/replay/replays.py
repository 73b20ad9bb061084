"""Ways to make reviewed tasks, start replays and run their trials."""

import re

from foundation.llm.models import ChatModel
from reviews.jobs import run_trials
from reviews.replay.models import Replay
from tests.team import fresh, text_of, work
from tests.workspaces.supervisor import call

DRAFT = "Write the docs, in French."


def approved(person, workspace, model, count=1, output="Bonjour."):
    """Tasks whose output the person has approved."""
    tasks = [person.add_task(workspace, f"Greet customer {number}.") for number in range(count)]
    model.script(*[output] * count)
    work()
    for task in tasks:
        person.client.post(f"/review/{task.id}/", {"kind": "approve", "output_id": fresh(task).output_id})
    return tasks


def form_of(workspace):
    return f"/workspaces/{workspace.id}/replays/new/"


def start(person, workspace, **choices):
    """Asks for the cost, and then starts."""
    choices = {"tasks": 30} | choices
    estimate = person.post(form_of(workspace), **choices)
    mark = re.search(r'name="start" value="(\w+)"', estimate.content.decode())
    assert mark, text_of(estimate)
    return Replay.objects.get(pk=person.create(form_of(workspace), start=mark[1], **choices))


def run_out():
    """Runs every trial, without sitting out the pauses."""
    for _ in range(40):
        run_trials()
        if not Replay.objects.exclude(resume_at=None).update(resume_at=None):
            return
    raise AssertionError("The replay does not end.")


def replayed(person, workspace, model, /, **choices):
    """Leaves only the replay's own requests on the model's list."""
    replay = start(person, workspace, **choices)
    model.requests.clear()
    run_out()
    return fresh(replay)


def report(replay):
    return call("getReplay", replayId=replay.id)["replay"]


def only_the_draft_is_right(body):
    return "Bonjour." if DRAFT in body["messages"][0]["content"] else "Hello."


def another_model(admin, server, **fields):
    admin.submit("/settings/models/", preset="other", name="other-model", base_url=server.url, **fields)
    work()
    return ChatModel.objects.get(name="other-model")
