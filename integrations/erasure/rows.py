"""Takes the text out of tasks and requests. A row that is counted somewhere stays, without its words."""

from dataclasses import asdict

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.accounts.models import AuditLine, audit
from foundation.llm.models import BudgetWait
from foundation.signals import Topic, announce
from integrations.automations.models import Errand, Firing, Launch, PayloadCopy, Publication
from integrations.automations.services import delete_automation
from integrations.destinations.models import Delivery
from integrations.erasure.scope import ErasureScope, scope_of
from integrations.imports.models import Import
from integrations.imports.services import end
from integrations.models import StoredAnswer
from reviews.judge.models import Assessment
from reviews.replay.models import Trial
from supervision.plans.models import Piece, SavedPlan
from supervision.plans.specialists import archive_specialists
from supervision.proposals.models import TextVector
from supervision.requests.lifecycle import add_entry, set_state
from supervision.requests.models import Request, SendBack
from supervision.routing.models import Sample
from supervision.routing.phrases import gist
from supervision.routing.services import learn_from_task
from tasks.external.models import Elicitation, Permission, Push
from tasks.external.pushes import settle_permission
from tasks.lifecycle import append_event
from tasks.models import Event, Origin, Run, Task
from tasks.services import withdraw_task
from workspaces.models import Mission
from workspaces.needs.models import Need
from workspaces.privacy import ERASED
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import recount

WHY = "It was erased."
_EMPTY = Q(payload="", is_erased=False)
STOPPED = "Work that may have come from this file was erased, and the file with it."


def lock_other_requests(reach: ErasureScope) -> None:
    """Lock the requests that may take up its words, and have any that is being thought about begun again.

    The planner is shown a similar request's plan, and a route's reason quotes names and missions.
    """
    which = Q(similar=reach.request) if reach.request else Q(pk__in=[])
    if reach.reworded_workspaces:
        which |= Q(ended_at=None)
    locked = Request.objects.filter(which).order_by("pk").select_for_update(no_key=True)
    thinking = [pk for pk, due in locked.values_list("pk", "think_at") if due]
    Request.objects.filter(pk__in=thinking).update(
        think_turn=F("think_turn") + 1, think_at=Now(), failed_attempts=0
    )


def lock_saved_plans(reach: ErasureScope) -> None:
    """Lock its saved plans, which waits for any run of them that is starting."""
    plans = SavedPlan.objects.filter(pk__in=[plan.id for plan in reach.saved_plans])
    list(plans.order_by("pk").select_for_update().values_list("pk"))


def stop_tasks(reach: ErasureScope) -> None:
    """Stop its tasks. A run, a judge or a distiller that is under way finds that it may no longer write."""
    for task in reach.tasks:
        withdraw_task(task, WHY, by=reach.by)
        # The router's record of right and wrong is a count, which stays.
        learn_from_task(task)
    for permission in Permission.objects.filter(task__in=reach.task_ids, answer=""):
        settle_permission(permission, Permission.Answer.DENY, reach.by.name)
    reach.verdicts.update(distil_at=None)
    BudgetWait.objects.filter(task_id__in=reach.task_ids).delete()


def erase_tasks(reach: ErasureScope) -> None:
    ids = reach.task_ids
    _erase_samples(reach)
    TextVector.objects.filter(pk__in=ids).delete()
    _erase_asks(ids)
    _erase_deliveries(Q(task__in=ids))
    Event.objects.filter(task__in=ids).delete()
    Run.objects.filter(task__in=ids).update(draft="")
    reach.outputs.update(text=ERASED, approach="", assumptions="", problem="")
    reach.verdicts.update(note="", own_words="", distil_note="")
    Assessment.objects.filter(output__task__in=ids).update(reason="", checks=[])
    Trial.objects.all().filter(task__in=ids).erase()
    for task in reach.tasks:
        _erase_task(task, reach.by)


def erase_request(request: Request, reach: ErasureScope) -> None:
    """Take the text out of a request and its plan. The caller is `changing` the request."""
    if not request.is_over:
        set_state(request, Request.State.CANCELLED)
    request.is_accepted_by_verdict, request.plan_approved_at, request.similar = False, None, None
    request.earlier_plan = request.choices = None
    request.question = request.chosen = ""
    request.state_note = request.planning_note = request.share_hash = ""
    Request.objects.filter(pk=request.pk).update(
        title=ERASED, text=ERASED, embedding=None, embedded_with="", **asdict(Origin())
    )
    # It leaves its thread, whose earlier turns stay.
    Request.objects.filter(pk=request.pk).update(
        follows_request=None, follows_task=None, thread_id="", left_out=""
    )
    Request.objects.filter(similar=request).update(similar=None)
    TextVector.objects.filter(Q(pk=request.id) | Q(pk__in=reach.steps.values("id"))).delete()
    _erase_plan(reach)
    archive_specialists(request)
    Mission.objects.filter(workspace__in=reach.specialists).update(text=ERASED, reason="")
    reach.specialists.update(name="Erased specialist", archived_at=timezone.now())
    request.decisions.update(rationale="")
    _erase_deliveries(Q(request=request))
    request.files.all().delete()
    request.entries.all().delete()
    SendBack.objects.filter(request=request).delete()
    add_entry(request, "erased the request.", by=reach.by)
    audit(reach.by, "erase_request", request.id)


def erase_schedules(reach: ErasureScope) -> None:
    for schedule in reach.schedules:
        audit(reach.by, "delete_schedule", schedule.id)
        delete_automation(schedule)


def erase_stored_answers(reach: ErasureScope) -> None:
    others = [*reach.memory.items, *reach.specialists, *([reach.request] if reach.request else [])]
    StoredAnswer.objects.all().erase([*reach.task_ids, *(each.pk for each in others)])


def _erase_task(task: Task, by: Actor) -> None:
    # Being withdrawn, it refuses every move: a retry, a verdict and an undo.
    Task.objects.filter(pk=task.pk).update(
        title=ERASED,
        brief=ERASED,
        criteria="",
        state_note=WHY,
        is_withdrawn=True,
        is_unreported=False,
        erased_at=task.erased_at or timezone.now(),
        **asdict(Origin()),
    )
    Need.objects.filter(subject_id=task.id).delete()
    recount(Recount.Subject.TASKS, task.created_at)
    append_event(task, Event.Kind.NOTE, "Erased the task.", by=by)
    audit(by, "erase_task", task.id)
    announce(Topic.TASK, task.id)


def _erase_plan(reach: ErasureScope) -> None:
    texts = "specialist_role specialist_context rationale context inputs constraints expected_output criteria"
    reach.steps.update(title=ERASED, problem="", filenames=[], items=[], **dict.fromkeys(texts.split(), ""))
    reach.steps.exclude(goal="").update(goal=ERASED)
    Piece.objects.filter(task__in=reach.task_ids).update(item="", rationale="")
    reach.brief_lessons.delete()
    for plan in reach.saved_plans:
        audit(reach.by, "delete_saved_plan", plan.id)
        plan.delete()


def _erase_samples(reach: ErasureScope) -> None:
    texts = [gist(task.brief) for task in reach.tasks]
    imported = Q(reach.by.scope(), source=Sample.Source.IMPORT, text__in=texts)
    Sample.objects.filter(Q(task__in=reach.task_ids) | imported).delete()


def _erase_asks(task_ids: list[str]) -> None:
    """Erase outside agents' questions. One that still waits gets its refusal, and the order to stop."""
    permissions = Permission.objects.filter(task__in=task_ids)
    answers = AuditLine.objects.filter(action="answer_permission", subject_id__in=permissions.values("id"))
    answers.update(detail={})
    permissions.update(tool_name=ERASED, description="", input="")
    Elicitation.objects.filter(run__task__in=task_ids).update(message=ERASED, schema="", url="", content=None)
    pushes = Push.objects.filter(run__task__in=task_ids)
    pushes.exclude(kind=Push.Kind.STOP).delete()
    pushes.update(data={"reason": WHY})


def _erase_deliveries(which: Q) -> None:
    """Delete deliveries, locked first, or an attempt that is being logged would point at none."""
    locked = Delivery.objects.filter(which).order_by("pk").select_for_update()
    Delivery.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).delete()


def sequels_of(first: ErasureScope, by: Actor) -> list[Task | Request]:
    """Find all other work that has its triggers' payloads or its details, and what that has led to."""
    seen = first.ids
    sequels: list[Task | Request] = []
    unvisited = [first]
    while unvisited:
        for work in next_sequels(unvisited.pop()):
            if work.id not in seen:
                seen.add(work.id)
                sequels.append(work)
                unvisited.append(scope_of(work, by=by))
    return sequels


def next_sequels(reach: ErasureScope) -> list[Task | Request]:
    copies = PayloadCopy.objects.filter(Q(source__in=reach.task_ids) | Q(firing_id__in=_causes_of(reach)))
    links: list[Launch | PayloadCopy] = [
        *_launches_of(reach).select_related("task", "request"),
        *copies.select_related("task", "request"),
    ]
    started = [work for each in links if (work := each.task or each.request) and work.title != ERASED]
    return [*started, *reach.reusers, *reach.next_turns]


def lock_launches(reach: ErasureScope) -> None:
    """Lock the launches with its payloads or its words, before any request. That waits for their start."""
    schedules = Errand.objects.filter(pk__in=[each.pk for each in reach.schedules])
    list(schedules.order_by("pk").select_for_update(no_key=True).values_list("pk"))
    launches = Launch.objects.filter(Q(pk__in=_launches_of(reach)) | Q(errand__in=schedules))
    list(launches.order_by("pk").select_for_update().values_list("pk"))


def erase_payloads(reach: ErasureScope) -> None:
    Publication.objects.filter(task__in=reach.task_ids).delete()
    firings = _firings_of(reach).exclude(payload="")
    Need.objects.filter(subject_id__in=Launch.objects.filter(firing__in=firings).values("id")).delete()
    firings.update(payload="", is_erased=True)


def _launches_of(reach: ErasureScope) -> QuerySet[Launch]:
    return Launch.objects.filter(firing__in=_firings_of(reach).exclude(_EMPTY))


def _firings_of(reach: ErasureScope) -> QuerySet[Firing]:
    """Find the firings that it caused, and the one that started it."""
    return Firing.objects.filter(Q(task__in=reach.task_ids) | Q(pk__in=_causes_of(reach)))


def _causes_of(reach: ErasureScope) -> list[str]:
    """Return the ids of the firings that started it."""
    started = Q(task__in=reach.task_ids) | (Q(request=reach.request) if reach.request else Q())
    return [
        *Launch.objects.filter(started).exclude(firing=None).values_list("firing", flat=True),
        *PayloadCopy.objects.filter(started).values_list("firing_id", flat=True),
    ]


def stop_imports(reach: ErasureScope) -> None:
    """Stop the imports whose file holds its text."""
    # Not in the erasure's transaction: an import takes its own lock before its workspace's.
    for running in Import.objects.filter(state=Import.State.RUNNING, rows_done__gt=0):
        erased = (
            Task.objects.filter(pk__in=reach.task_ids, workspace=running.workspace_id)
            if running.workspace_id
            else Request.objects.filter(pk=reach.request.id if reach.request else "")
        )
        if erased.filter(by_id=running.by_id, created_at__gte=running.created_at).exists():
            end(running, Import.State.STOPPED, STOPPED)
