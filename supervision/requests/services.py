"""Submits a request, steers it as a whole, and shares it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor, Role
from foundation.accounts.models import audit, hash_secret, new_secret
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.llm.budgets.amounts import Limits
from foundation.llm.budgets.services import open_request_budget
from foundation.observability.spans import Span
from foundation.text import one_line
from supervision.plans.engine import acting_on, advance, call_off
from supervision.plans.models import Step
from supervision.plans.progress import Plan, Stage
from supervision.plans.recovery import open_plan
from supervision.plans.services import (
    give_up_earlier_plan,
    remainder_of,
    remember_plan,
    replace_remainder,
    restore_earlier_plan,
)
from supervision.plans.specialists import archive_specialists
from supervision.requests import queries
from supervision.requests.lifecycle import (
    add_entry,
    changing,
    check_state,
    require_in_charge,
    require_reviewer,
    set_state,
)
from supervision.requests.models import Request
from supervision.routing.models import Decision, Guess
from supervision.routing.services import log_choice
from tasks.files.services import File, checked_size, plain_name, stored_fields
from tasks.models import Origin, Task
from tasks.services import DERIVED_TITLE, withdraw_task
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
    # Only somebody who writes in their own words may be taken to speak about the team.
    about: Request.About = Request.About.WORK
    # Whether somebody is there to answer a question of the supervisor's.
    may_ask: bool = False


@transaction.atomic
def submit_request(new: NewRequest, *, by: Actor) -> Request:
    state = State.PLANNING if new.planning == Request.Planning.ALWAYS else State.ROUTING
    if new.about == Request.About.TEAM:
        if new.planning != Request.Planning.AUTO:
            raise Refused("What is about the team gets no plan and no worker. Change one.", field="planning")
        state = State.CONSULTING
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
        about=new.about,
        may_ask=new.may_ask,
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
    """Give the whole request to one worker, in the place of any plan that has not started."""
    by.require(Role.REVIEWER, workspace.id)
    with acting_on(request, by, "choose_worker"):
        check_state(request, State.ROUTING, State.UNROUTED, State.PLANNING, State.ASKING, State.PROPOSED)
        step, task = start_single_task(request, workspace, f"Chosen by {by.name}.", None)
        if task is None:
            raise Refused(Step.objects.get(pk=step.pk).problem)
        log_choice(request, workspace, by=by, task=task, step=step)


def start_single_task(
    request: Request, workspace: Workspace, rationale: str, confidence: float | None
) -> tuple[Step, Task | None]:
    """Start a plan of one step. The task is None if it could not start."""
    plan = open_plan(request, workspace.id)
    if len(remainder_of(plan)) < len(plan):
        raise Refused("Part of the plan has already run. Reassign its steps one by one instead.")
    step = Step(
        title=request.title,
        workspace=workspace,
        rationale=rationale,
        confidence=confidence,
        gets_request=True,
        filenames=[file.filename for file in queries.files_of(request.id)],
    )
    replace_remainder(plan, [each.id for each in plan.steps], [step])
    give_up_earlier_plan(request)
    set_state(request, State.RUNNING)
    advance(request, is_locked=True)
    return step, queries.tasks_of_step(step.id).first()


def ask_for_plan(request: Request, note: str = "", *, by: Actor) -> None:
    """Ask for a plan for what is not done or under way. Nothing more starts until it is approved."""
    with acting_on(request, by, "ask_for_plan"):
        plan_again(request, open_plan(request), note, by)


def plan_again(request: Request, plan: Plan, note: str, by: Actor) -> None:
    request.planning_note = checked_text(note, "note", limits.NOTE, required=False)
    if len(plan) - len(remainder_of(plan)) >= limits.STEPS_A_PLAN:
        raise Refused(f"The plan has its {limits.STEPS_A_PLAN} steps already. Make a new request.")
    remember_plan(plan)
    request.is_accepted_by_verdict = False
    set_state(request, State.PLANNING)
    add_entry(request, f"asked for a {'new ' if plan else ''}plan.", by=by, remark=request.planning_note)


def cancel_request(request: Request, *, by: Actor, reason: str = "") -> None:
    """End a request and stop its unfinished tasks. Approved pieces stay on its page."""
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
        add_entry(request, "cancelled the request.", by=by, remark=reason)


def say_none_fits(request: Request, *, by: Actor) -> None:
    """Let a request wait for a new worker. It leaves "Needs you", and counts towards a proposal."""
    with acting_on(request, by, "say_none_fits"):
        plan = open_plan(request)
        if request.none_fits_at:
            raise Refused("Somebody has already said that no worker fits.")
        if not may_say_none_fits(plan):
            raise Refused(
                "That can be said of a request that needs a worker, or whose only task was rejected."
            )
        _wait_for_worker(plan, f"{by.name} said that no worker fits. It waits for a new one.")
        request.none_fits_at = timezone.now()
        unanswered = Guess.objects.filter(
            decision__request=request, decision__decider=Decision.Decider.NOBODY
        )
        unanswered.filter(task=None).update(was_right=False)
        add_entry(request, "said that no worker fits.", by=by)


def may_say_none_fits(plan: Plan) -> bool:
    request = plan.request
    is_rejected = plan.is_single_task and next(iter(plan)).stage == Stage.REJECTED
    is_open = request.state == State.UNROUTED or (request.state == State.RUNNING and is_rejected)
    return is_open and not request.none_fits_at


def hand_waiting_request(request: Request, workspace: Workspace, rationale: str, *, by: Actor) -> bool:
    """Give a waiting request to a workspace. Return False if it is no longer waiting."""
    with changing(request):
        if request.state != State.UNROUTED:
            return False
        step, task = start_single_task(request, workspace, rationale, None)
        if task:
            log_choice(request, workspace, by=by, task=task, step=step, rationale=rationale)
    return True


def take_back_request(
    request: Request, workspace: Workspace, reason: str, none_fits_at: datetime | None
) -> bool:
    """Make it wait again, with the mark that it had. False if the worker has started, or it has moved on."""
    with changing(request):
        plan = Plan(request)
        unstarted = Task.objects.unstarted().filter(pk__in=[piece.task_id for piece in plan.pieces])
        task = unstarted.filter(workspace=workspace).first()
        if task is None or request.state != State.RUNNING or not plan.is_single_task:
            return False
        withdraw_task(task, "The request went back to waiting for a worker.", by=SUPERVISOR)
        _wait_for_worker(open_plan(request), reason)
        request.none_fits_at = none_fits_at
        add_entry(request, "took it back from its worker.", by=SUPERVISOR, remark=reason)
    return True


def _wait_for_worker(plan: Plan, note: str) -> None:
    if plan.steps:
        replace_remainder(plan, [step.id for step in plan.steps], [])
    set_state(plan.request, State.UNROUTED, note)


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


def share_request(request: Request, *, by: Actor) -> str:
    """Make a public link and return its secret, which cannot be had again. An earlier link ends."""
    secret = new_secret()
    _set_link(request, hash_secret(secret), by)
    return secret


def revoke_link(request: Request, *, by: Actor) -> None:
    _set_link(request, "", by)


def _set_link(request: Request, secret_hash: str, by: Actor) -> None:
    by.require_person()
    require_reviewer(request, by)
    require_in_charge(request, by)
    with changing(request):
        if secret_hash and request.is_talk:
            raise Refused("What the supervisor says about the team cannot be shared by a link.")
        request.share_hash = secret_hash
        audit(by, "share_request" if secret_hash else "revoke_link", request.id)
