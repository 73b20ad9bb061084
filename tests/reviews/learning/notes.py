"""Verdicts on outputs that are handed in directly, for tests that need many."""

import json

from foundation.accounts.actors import COMMAND_LINE
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from tasks.lifecycle import add_output
from tasks.models import Output, Task
from tests.team import fresh, learn
from workspaces.members.services import actor_for
from workspaces.memory.recall import recall


def in_review(workspace):
    task = Task.objects.create(
        workspace=workspace, title="Reply", brief="Reply.", state="in_review", **COMMAND_LINE.signature
    )
    add_output(task, Output(text="Done."), by=COMMAND_LINE)
    task.save()
    return task


def noted(person, workspace, note):
    task = in_review(workspace)
    record_verdict(task.output, Judgement(Verdict.Kind.REJECT, note), by=actor_for(person.user))
    return task


def lesson(workspace, text):
    return workspace.memory.filter(current__text=text).latest("created_at")


def waiting_in(workspace):
    return [item.current.text for item in workspace.memory.filter(is_suggested=True).order_by("created_at")]


def answer(text, *, same_as=0, contradicts=0, quote=""):
    return json.dumps({"lesson": text, "quote": quote, "same_as": same_as, "contradicts": contradicts})


def contradicted(person, workspace, note, model):
    """A note that the model finds to contradict the nearest lesson."""
    model.default = answer("")
    learn()
    task = noted(person, workspace, note)
    model.script(answer(note, contradicts=1))
    learn()
    return task


def replacing(person, workspace, note, model):
    """A contradicting note, which the person then chooses over the older lesson."""
    task = contradicted(person, workspace, note, model)
    person.post(f"/memory/{lesson(workspace, note).id}/conflict/", new="")
    return task


def given(workspace, brief="Write a greeting."):
    """The lessons that a task would get, in their order."""
    return [each.text for each in recall(fresh(workspace), brief).lessons]
