"""One of each thing that a page can be about, beside the history, and the ids that addresses take."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from benchmarks.speed.scaling.bulk import insert
from benchmarks.speed.scaling.history import PERSON, PERSON_ID
from foundation.accounts.actors import COMMAND_LINE, Role
from foundation.accounts.models import User
from foundation.encryption import encrypt
from foundation.llm.models import Budget, ChatModel
from integrations.automations.models import Firing, Launch, Schedule, Subscription, Trigger
from integrations.destinations.models import Channel, Delivery, Webhook
from integrations.imports.models import Import
from reviews.models import Verdict
from reviews.replay.models import Replay
from supervision.plans.models import SavedPlan
from supervision.proposals.models import Proposal
from supervision.requests.models import Request, RequestFile
from tasks.files.models import Attachment, FileContent
from tasks.models import Task
from tasks.reference.models import ReferenceFile
from tasks.states import State
from workspaces.models import Member, Workspace
from workspaces.needs.models import Need

ONE = "Furniture00"
SIGNED = COMMAND_LINE.signature


def ids() -> dict[str, str]:
    """The workspace is the largest, and the task is its latest that came as a request and was approved."""
    workspace = Workspace.objects.get(name="Worker 001")
    verdicts = Verdict.objects.filter(workspace=workspace, id__startswith="V", created_at__lt=_a_day_ago())
    verdict = verdicts.filter(kind=Verdict.Kind.REVISE, task__by_id="supervisor")[0]
    task = verdict.task
    request = Request.objects.get(pk=f"Q{task.id[1:]}")
    if not User.objects.filter(pk=ONE).exists():
        _furnish(workspace, task, request)
    replay = Replay.objects.get(pk=ONE)
    return {
        "one": ONE,
        "seq": "2",
        "workspace_id": workspace.id,
        "small_id": Workspace.objects.get(name="Worker 150").id,
        "task_id": task.id,
        "output_id": str(task.output_id),
        "verdict_id": verdict.id,
        "request_id": Request.objects.get(budget=ONE).id,
        "thread_id": Request.objects.get(budget=ONE).id,
        "step_id": f"S{task.id[1:]}",
        "waiting_id": Need.objects.to_review().filter(workspace=workspace)[0].subject_id,
        "item_id": workspace.memory.lessons().earliest("created_at").id,
        "replayed_id": replay.trials.all()[0].task_id,
        "user_id": PERSON_ID,
    }


def _a_day_ago() -> Any:
    return timezone.now() - timedelta(days=1)


def _one(model: type[Model], **values: Any) -> Any:
    return model._default_manager.create(id=ONE, **values)


@transaction.atomic
def _furnish(workspace: Workspace, task: Task, request: Request) -> None:
    reviewer = _one(User, username="rae", role=Role.REVIEWER, sees_all_workspaces=False)
    for each in Workspace.objects.filter(name__in=["Worker 020", "Worker 150"]):
        Member.objects.create(user=reviewer, workspace=each)
    _one(ChatModel, source="server", name="model", state="ready", is_default=True)
    Request.objects.filter(pk=request.pk).update(budget=_one(Budget, scope="request", subject_id=request.id))
    stored = FileContent.objects.create(data=b"Notes")
    file = {"filename": "notes.txt", "mime_type": "text/plain", "size": 5, "stored": stored}
    _one(Attachment, task=task, event=task.events.first(), **file)
    _one(RequestFile, request=request, **file)
    _one(ReferenceFile, workspace=workspace, passage_count=0, **file, **SIGNED)
    _one(SavedPlan, name="Plan", text="Do it.", steps=[], **SIGNED)
    _one(Proposal, kind="adopt", workspace=workspace, based_on={workspace.id: 1}, routing=[], **SIGNED)
    _one(Import, filename="tasks.csv", workspace=workspace, state="done", **SIGNED)
    _replay(workspace)
    _errands(workspace)
    _outlets()


def _replay(workspace: Workspace) -> None:
    setup = {"workspace": workspace, "mission": workspace.mission, "shape_kind": "text"}
    replay = _one(Replay, task_count=30, state="finished", ended_at=timezone.now(), **setup, **SIGNED)
    tasks = list(workspace.tasks.filter(state=State.APPROVED)[:30])
    for position, kind in enumerate(("baseline", "no_memory")):
        variant = replay.variants.create(position=position, kind=kind, model_name="model")
        for task in tasks:
            result = {"state": "done", "output": task.brief, "ending": "complete", "closeness": 0.5}
            replay.trials.create(variant=variant, task=task, approved_id=task.output_id, **result)


def _errands(workspace: Workspace) -> None:
    """A schedule and a trigger, which have each started one task in sixty."""
    errand = {"kind": "task", "title": "Report", "text": "Report.", "workspace": workspace, **SIGNED}
    schedule = _one(Schedule, cron="0 * * * *", zone="UTC", is_paused=True, **errand)
    trigger = _one(Trigger, name="ticket", **SIGNED)
    subscription = Subscription.objects.create(id="Subscribed0", trigger=trigger, **errand)
    scheduled, fired = (f"tasks_task WHERE id >= 'T{n:02}' AND id < 'T{n + 1:02}67'" for n in (10, 20))
    each = {"id": "id", "task": "id", "created_at": "created_at", **PERSON}
    insert(Firing, fired, trigger=f"'{ONE}'", source="'webhook'", payload="brief", **each)
    insert(Launch, fired, errand=f"'{subscription.id}'", firing="id", state="'started'", **each)
    insert(Launch, scheduled, errand=f"'{ONE}'", slot="created_at", state="'started'", **each)
    _one(Firing, trigger=trigger, source="hand", **SIGNED)
    _one(Launch, errand=schedule, state="skipped", **SIGNED)


def _outlets() -> None:
    """Both are paused. The webhook has a delivery for each task that was approved in the last 25 days."""
    outlet = {"name": "Tracker", "encrypted_url": encrypt("http://127.0.0.1:9/"), "is_paused": True, **SIGNED}
    _one(Channel, **outlet)
    webhook = _one(Webhook, events=["task.approved"], encrypted_secret=encrypt("secret"), **outlet)
    _one(Delivery, webhook=webhook, event="task.approved", body="{}", state="failed")
    since = (timezone.now() - timedelta(days=25)).date()
    insert(
        Delivery, f"tasks_task WHERE state = 'approved' AND created_at > '{since}'", id="id",
        task="id", webhook=f"'{ONE}'", event="'task.approved'", body="brief", state="'delivered'",
        created_at="created_at",
    )  # fmt: skip
