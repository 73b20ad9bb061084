"""Asking for something, and steering the request as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import QuerySet

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.llm.budgets import Limits, open_request_budget
from foundation.observing.spans import Span
from foundation.prepared import prepared
from foundation.text import one_line
from supervision.models import Piece, Request, RequestFile, Step
from supervision.plans.advancing import acting_on, advance, call_off
from supervision.plans.progress import Plan
from supervision.plans.recovering import open_plan
from supervision.plans.replacing import (
    give_up_earlier_plan,
    remainder_of,
    remember_plan,
    replace_remainder,
    restore_earlier_plan,
)
from supervision.plans.specialists import archive_specialists
from supervision.requests.lifecycle import check_state, require_in_charge, set_state, tell
from supervision.routing.decisions import log_choice
from tasks.attachments import File, checked_size, plain_name, stored_fields
from tasks.inbox import DERIVED_TITLE, withdraw_task
from tasks.models import Origin, Task
from workspaces.models import Workspace

State = Request.State


@dataclass(frozen=True)
class NewRequest:
    text: str
    files: Sequence[File] = ()
    planning: Request.Planning = Request.Planning.AUTO
    limits: Limits = field(default_factory=Limits)
    origin: Origin = field(default_factory=Origin)
    # Without one, the start of the text serves.
    title: str = ""


@transaction.atomic
def submit_request(new: NewRequest, *, by: Actor) -> Request:
    state = State.PLANNING if new.planning == Request.Planning.ALWAYS else State.ROUTING
    return open_request(new, by=by, state=state)


def open_request(new: NewRequest, *, by: Actor, state: State | None = None) -> Request:
    """Store a request. Without a `state`, nothing works on it until the caller sets one."""
    require_may_ask(by)
    text = checked_text(new.text, "text", limits.BRIEF)
    title = checked_text(new.title, "title", limits.TITLE, required=False)
    request = Request(
        title=" ".join(title.split()) or one_line(text.partition("\n")[0], DERIVED_TITLE),
        text=text,
        planning=new.planning,
        scope=None if by.workspace_ids is None else sorted(by.workspace_ids),
        **new.origin.checked_fields(),
        **by.signature,
    )
    request.budget = open_request_budget(request.id, new.limits, by=by)
    request.trace = Span("submit_request", request_id=request.id).end_on_commit()
    if state:
        set_state(request, state)
    request.save()
    _keep_files(request, new.files)
    audit(by, "submit_request", request.id)
    return request


def require_may_ask(by: Actor) -> None:
    if not by.is_reviewer:
        raise NotAllowed("A viewer cannot make requests.")


def choose_worker(request: Request, workspace: Workspace, *, by: Actor) -> None:
    """Gives the whole request to one worker, in the place of any plan that has not started."""
    by.require(Role.REVIEWER, workspace.id)
    with acting_on(request, by, "choose_worker"):
        check_state(request, State.ROUTING, State.UNROUTED, State.PLANNING, State.PROPOSED)
        step, task = hand_over(request, workspace, f"Chosen by {by.name}.", None)
        if task is None:
            raise Refused(Step.objects.get(pk=step.pk).problem)
        log_choice(request, workspace, by=by, task=task, step=step)


def hand_over(
    request: Request, workspace: Workspace, rationale: str, confidence: float | None
) -> tuple[Step, Task | None]:
    """Starts a plan of one step. The task is None if it could not start."""
    plan = open_plan(request, workspace.id)
    if len(remainder_of(plan)) < len(plan):
        raise Refused("Part of the plan has already run. Reassign its steps one by one instead.")
    step = Step(
        title=request.title,
        workspace=workspace,
        rationale=rationale,
        confidence=confidence,
        gets_request=True,
        filenames=[file.filename for file in files_of(request.id)],
    )
    replace_remainder(plan, [each.id for each in plan.steps], [step])
    give_up_earlier_plan(request)
    set_state(request, State.RUNNING)
    advance(request, is_locked=True)
    return step, _tasks_of(step.id).first()


def ask_for_plan(request: Request, note: str = "", *, by: Actor) -> None:
    """For all of it, or for what is not done or under way. Nothing more starts until that is approved."""
    with acting_on(request, by, "ask_for_plan"):
        plan_again(request, open_plan(request), note, by)


def plan_again(request: Request, plan: Plan, note: str, by: Actor) -> None:
    request.planning_note = checked_text(note, "note", limits.NOTE, required=False)
    if len(plan) - len(remainder_of(plan)) >= limits.STEPS_A_PLAN:
        raise Refused(f"The plan has its {limits.STEPS_A_PLAN} steps already. Make a new request.")
    remember_plan(plan)
    request.is_accepted_by_verdict = False
    set_state(request, State.PLANNING)
    tell(request, f"asked for a {'new ' if plan else ''}plan.", by=by, remark=request.planning_note)


def cancel_request(request: Request, *, by: Actor, reason: str = "") -> None:
    """Unfinished tasks are stopped. Approved pieces stay on its page."""
    require_in_charge(request, by)
    with acting_on(request, by, "cancel_request"):
        if request.is_over:
            raise Refused(f"This request is already {request.state}.")
        restore_earlier_plan(open_plan(request))
        pieces = open_plan(request).pieces
        for piece in pieces:
            withdraw_task(piece.task, reason or "The request was cancelled.", by=by)
        call_off(pieces)
        set_state(request, State.CANCELLED, reason)
        archive_specialists(request)
        tell(request, "cancelled the request.", by=by, remark=reason)


def _keep_files(request: Request, files: Sequence[File]) -> None:
    checked_size(files)
    names: set[str] = set()
    for file in files:
        if (name := plain_name(file.name)) in names:
            raise Refused(
                f"Two files are named “{name}”. Steps ask for files by name, so rename one.",
                field="attachments",
            )
        names.add(name)
        request.files.create(**stored_fields(file))


@prepared
def files_of(request_id: str) -> QuerySet[RequestFile]:
    return RequestFile.objects.filter(request=request_id)


@prepared
def _tasks_of(step_id: str) -> QuerySet[Task]:
    return Task.objects.filter(pk__in=Piece.objects.filter(step=step_id).values("task"))
