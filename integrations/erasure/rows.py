"""Takes the text out of tasks and requests. A row that is counted somewhere stays, without its words."""

from dataclasses import asdict

from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.accounts.models import AuditLine
from foundation.llm.models import BudgetWait
from foundation.news import Topic, announce
from integrations.erasure.reach import Reach
from integrations.models import Delivery, StoredAnswer
from reviews.models import Assessment
from reviews.models.replays import Trial
from supervision.models import Piece, Request, Sample, SavedPlan, TextVector
from supervision.plans.specialists import archive_specialists
from supervision.requests.lifecycle import set_state, tell
from supervision.routing.learning import learn_from_task
from supervision.routing.texts import gist
from tasks.inbox import withdraw_task
from tasks.lifecycle import append_event
from tasks.models import Elicitation, Event, FileContent, Origin, Permission, Push, Run, Task
from tasks.outside.pushes import settle_permission
from workspaces.ledgers import recount
from workspaces.models import Mission, Recount
from workspaces.privacy import ERASED

WHY = "It was erased."


def hold_other_requests(reach: Reach) -> None:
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


def hold_saved_plans(reach: Reach) -> None:
    """Wait for any run of them that is starting."""
    plans = SavedPlan.objects.filter(pk__in=[plan.id for plan in reach.saved_plans])
    list(plans.order_by("pk").select_for_update().values_list("pk"))


def stop_tasks(reach: Reach) -> None:
    """A run, a judge or a distiller that is under way finds that it may no longer write."""
    for task in reach.tasks:
        withdraw_task(task, WHY, by=reach.by)
        # The router's record of right and wrong is a count, which stays.
        learn_from_task(task)
    for permission in Permission.objects.filter(task__in=reach.task_ids, answer=""):
        settle_permission(permission, Permission.Answer.DENY, reach.by.name)
    reach.verdicts.update(distil_at=None)
    BudgetWait.objects.filter(task_id__in=reach.task_ids).delete()


def erase_tasks(reach: Reach) -> None:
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


def erase_request(request: Request, reach: Reach) -> None:
    """The caller is `changing` the request."""
    if not request.is_over:
        set_state(request, Request.State.CANCELLED)
    request.is_accepted_by_verdict, request.plan_approved_at, request.similar = False, None, None
    request.earlier_plan = None
    request.state_note = request.planning_note = request.share_hash = ""
    Request.objects.filter(pk=request.pk).update(
        title=ERASED, text=ERASED, embedding=None, embedded_with="", **asdict(Origin())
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
    tell(request, "erased the request.", by=reach.by)
    audit(reach.by, "erase_request", request.id)


def erase_files(file_ids: set[int]) -> None:
    """Tasks share a file only by a request or a move, so nothing else points at these."""
    FileContent.objects.filter(pk__in=file_ids).delete()


def erase_stored_answers(reach: Reach) -> None:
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
    recount(Recount.Subject.TASKS, task.created_at)
    append_event(task, Event.Kind.NOTE, "Erased the task.", by=by)
    audit(by, "erase_task", task.id)
    announce(Topic.TASK, task.id)


def _erase_plan(reach: Reach) -> None:
    texts = "specialist_role specialist_context rationale context inputs constraints expected_output criteria"
    reach.steps.update(title=ERASED, problem="", filenames=[], items=[], **dict.fromkeys(texts.split(), ""))
    reach.steps.exclude(goal="").update(goal=ERASED)
    Piece.objects.filter(task__in=reach.task_ids).update(item="", rationale="")
    reach.brief_lessons.delete()
    for plan in reach.saved_plans:
        audit(reach.by, "delete_saved_plan", plan.id)
        plan.delete()


def _erase_samples(reach: Reach) -> None:
    texts = [gist(task.brief) for task in reach.tasks]
    imported = Q(reach.by.scope(), source=Sample.Source.IMPORT, text__in=texts)
    Sample.objects.filter(Q(task__in=reach.task_ids) | imported).delete()


def _erase_asks(task_ids: list[str]) -> None:
    """An outside agent that is still waiting gets its refusal, and the order to stop."""
    permissions = Permission.objects.filter(task__in=task_ids)
    AuditLine.objects.filter(action="answer_permission", subject_id__in=permissions.values("id")).update(
        detail={}
    )
    permissions.update(tool_name=ERASED, description="", input="")
    Elicitation.objects.filter(run__task__in=task_ids).update(message=ERASED, schema="", url="", content=None)
    pushes = Push.objects.filter(run__task__in=task_ids)
    pushes.exclude(kind=Push.Kind.STOP).delete()
    pushes.update(data={"reason": WHY})


def _erase_deliveries(which: Q) -> None:
    """Locked first, or an attempt that is being logged would be left pointing at one."""
    locked = Delivery.objects.filter(which).order_by("pk").select_for_update()
    Delivery.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).delete()
