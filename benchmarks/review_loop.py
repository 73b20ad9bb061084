"""Feeds messages through the product, one at a time, past a scripted reviewer who knows each right tag."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agentrq.jobs import sweep
from benchmarks.harness import Row
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.llm.jobs import check_models
from foundation.llm.local import TINY
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import ServerSettings, add_local_model, save_server_model
from reviews.jobs import distil_verdicts, judge_outputs
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from supervision.jobs import read_reports, think_on_requests
from supervision.plans.models import Piece
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, choose_worker, submit_request
from supervision.services import move_task
from tasks.jobs import run_tasks
from tasks.models import Task
from tasks.services import NewTask, create_task, withdraw_task
from tasks.states import State
from workspaces.models import Workspace
from workspaces.services import create_workspace
from workspaces.shapes import Shape, ShapeKind

# isort: split
from django.core.management import call_command
from django.db.models import Sum

REVIEWER = Actor(ActorKind.PERSON, "Scripted reviewer", Role.ADMIN, "scripted")
MISSION = "Tag each message from a bank's customer with its category."
TAGS_A_SPECIALIST = 2
PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Outcome:
    # The model's first output, in the workspace that the message first went to.
    answer: str
    is_right: bool
    # In and out, of every model call that the message caused: routing, work and learning.
    tokens: int = 0
    # "right", "wrong", or "person" where the router left the choice to one. Empty without a router.
    routing: str = ""


def start_afresh(model_name: str, base_url: str) -> None:
    """An empty installation with one working model."""
    call_command("flush", interactive=False, verbosity=0)
    if base_url:
        server = ServerSettings("other", model_name, base_url, os.environ.get("OPENAI_API_KEY", ""))
        save_server_model(None, server, by=REVIEWER)
    else:
        add_local_model(model_name or TINY.name, by=REVIEWER)
    check_models()
    if (model := ChatModel.objects.get()).state != ChatModel.State.READY:
        raise SystemExit(f"{model} does not work. {model.state_note}")


def generalist(tags: Sequence[str], *, remembers: bool, masks: bool = True) -> Callable[[Row], Outcome]:
    workspace = _workspace("Generalist", MISSION, tags, remembers=remembers, masks=masks)

    def handle(row: Row) -> Outcome:
        before = _tokens()
        task = create_task(workspace, NewTask(row.text), by=REVIEWER)
        answer = _answer_to(task)
        _review(task, row.label, teaches=remembers)
        return Outcome(answer, answer == row.label, _tokens() - before)

    return handle


def specialists(tags: Sequence[str], *, allows_all: bool) -> Callable[[Row], Outcome]:
    """The reviewer moves a message that reached the wrong one, and chooses where the router will not."""
    homes: dict[str, Workspace] = {}
    for start in range(0, len(tags), TAGS_A_SPECIALIST):
        own = tags[start : start + TAGS_A_SPECIALIST]
        mission = f"{MISSION} You get the messages about: {'; '.join(tag.replace('_', ' ') for tag in own)}."
        name = f"Specialist {start // TAGS_A_SPECIALIST + 1}"
        homes |= dict.fromkeys(own, _workspace(name, mission, tags if allows_all else own))

    def handle(row: Row) -> Outcome:
        before, home = _tokens(), homes[row.label]
        task, routing = _routed(row.text, home)
        answer = _answer_to(task)
        if routing == "wrong":
            task = move_task(task, home, by=REVIEWER)
            _answer_to(task)
        _review(task, row.label, teaches=True)
        return Outcome(answer, answer == row.label and routing != "wrong", _tokens() - before, routing)

    return handle


def _workspace(
    name: str, mission: str, tags: Sequence[str], *, remembers: bool = True, masks: bool = True
) -> Workspace:
    shape = Shape(ShapeKind.CHOICE, "\n".join(tags))
    examples = ("masked" if masks else "verbatim") if remembers else "none"
    return create_workspace(name, mission=mission, by=REVIEWER, shape=shape, examples=examples)


def _routed(text: str, home: Workspace) -> tuple[Task, str]:
    request = submit_request(NewRequest(text, planning=Request.Planning.NEVER), by=REVIEWER)
    _work_while(Request.objects.filter(pk=request.pk, state=Request.State.ROUTING).exists, think_on_requests)
    request.refresh_from_db()
    if is_left := request.state == Request.State.UNROUTED:
        choose_worker(request, home, by=REVIEWER)
    task = Piece.objects.get(step__request=request).task
    return task, "person" if is_left else "right" if task.workspace_id == home.id else "wrong"


def _answer_to(task: Task) -> str:
    """Empty where the worker failed or asked a question, which counts as a wrong answer."""
    rows = Task.objects.filter(pk=task.pk)
    is_under_way = rows.filter(state__in=(State.QUEUED, State.RUNNING)) | rows.exclude(resume_at=None)
    _work_while(is_under_way.exists, run_tasks)
    judge_outputs()
    task.refresh_from_db()
    return task.output.text if task.output else ""


def _review(task: Task, tag: str, *, teaches: bool) -> None:
    if task.output is None:
        withdraw_task(task, "There is no answer to review.", by=REVIEWER)
    elif task.output.text == tag:
        record_verdict(task.output, Judgement(Verdict.Kind.APPROVE), by=REVIEWER)
    else:
        correction = Judgement(Verdict.Kind.EDIT, edited_text=tag, this_task_only=not teaches)
        record_verdict(task.output, correction, by=REVIEWER)
    distil_verdicts()
    read_reports()


def _work_while(is_unfinished: Callable[[], bool], job: Callable[[], object]) -> None:
    """The job runs here instead of on Celery's threads. The sweep ends waits, as for a rate limit."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    job()
    while is_unfinished():
        if time.monotonic() > deadline:
            raise SystemExit(f"The model stopped answering. {ChatModel.objects.get().state_note}")
        time.sleep(1)
        sweep()
        check_models()
        job()


def _tokens() -> int:
    return sum(
        ModelCall.objects.aggregate(
            a=Sum("input_tokens", default=0), b=Sum("output_tokens", default=0)
        ).values()
    )
