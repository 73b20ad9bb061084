"""Temporary workspaces for steps that no worker fits."""

from collections.abc import Collection

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from foundation.ids import new_id
from foundation.prompts import render_prompt
from foundation.text import one_line
from supervision.plans.models import SpecialistRules, Step
from supervision.requests.lifecycle import add_entry
from supervision.requests.models import Request
from tasks.tools.catalog import ASK_QUESTION, READ, TOOL_LABELS
from tasks.tools.services import OTHERS, modes_allowing_only
from workspaces.models import Workspace
from workspaces.services import configure_workspace, create_workspace, set_archived

RUNS_AT_ONCE = 4
_ROLE_IN_A_NAME = limits.NAME - 20


def specialist_rules() -> SpecialistRules:
    rules = SpecialistRules.objects.first() or SpecialistRules(pk=1)
    rules.tool_names = [ASK_QUESTION, READ.name] if rules.tool_names is None else rules.tool_names
    return rules


@transaction.atomic
def set_specialist_rules(
    are_allowed: bool, tool_names: Collection[str], *, by: Actor, check: VersionCheck = any_version
) -> None:
    by.require_owner()
    SpecialistRules.objects.select_for_update().get_or_create(pk=1)
    check()
    names = [name for name in TOOL_LABELS if name in tool_names]
    SpecialistRules(pk=1, are_allowed=are_allowed, tool_names=names).save()
    audit(by, "set_specialist_rules", "", are_allowed=are_allowed, tools=names)


def may_spawn(request: Request) -> bool:
    """Say whether a request may have specialists. A requester with limited access would not see one."""
    return request.scope is None and specialist_rules().are_allowed


def specialists_plan_review() -> Workspace.PlanReview:
    """Follow the strictest worker, so that no plan gets round a required review by using a specialist."""
    strict = Workspace.PlanReview.EVERY_STEP
    is_required = Workspace.objects.lasting().filter(plan_review=strict).exists()
    return strict if is_required else Workspace.PlanReview.ANSWER


def check_specialist(step: Step) -> None:
    if not may_spawn(step.request):
        raise Refused("Temporary specialists are not allowed here. Choose a workspace.", field="workspace")
    allowed = specialist_rules().tool_names
    if others := [name for name in step.specialist_tools if name not in allowed]:
        names = ", ".join(allowed) or "none"
        raise Refused(
            f"A specialist may not have “{one_line(others[0], 40)}”. Allowed: {names}.",
            field="specialist_tools",
        )


def spawn_specialist(step: Step) -> Workspace:
    """Make a step's temporary workspace. Steps of a request that describe the same one share it."""
    check_specialist(step)
    # The planner chooses its tools without knowing what is in the files that it will be given.
    modes = modes_allowing_only(
        {*step.specialist_tools, *{READ.name}.intersection(specialist_rules().tool_names)}
    )
    alike = step.request.steps.filter(
        specialist_role=step.specialist_role,
        specialist_context=step.specialist_context,
        workspace__is_temporary=True,
        workspace__archived_at=None,
    )
    for other in alike.select_related("workspace"):
        if other.workspace and other.workspace.tool_modes == modes:
            return other.workspace
    mission = render_prompt("planning/specialist", step=step)
    name = f"{one_line(step.specialist_role, _ROLE_IN_A_NAME)} (temporary {new_id()[:4]})"
    workspace = create_workspace(
        name, mission=mission, by=SUPERVISOR, runs_at_once=RUNS_AT_ONCE, plan_review=specialists_plan_review()
    )
    workspace.is_temporary, workspace.tool_modes = True, modes
    workspace.save(update_fields=["is_temporary", "tool_modes"])
    add_entry(step.request, f"spawned a temporary specialist: {step.specialist_role}.", by=SUPERVISOR)
    return workspace


def archive_specialists(request: Request) -> None:
    for workspace in request.involved.filter(is_temporary=True, archived_at=None):
        set_archived(workspace, True, by=SUPERVISOR)


@transaction.atomic
def keep_specialist(workspace: Workspace, *, by: Actor) -> None:
    """Make a specialist an ordinary workspace, with its memory. Only a person gives it the usual tools."""
    by.require_account_admin()
    if not Workspace.objects.filter(pk=workspace.pk, is_temporary=True).update(is_temporary=False):
        raise Refused(f"{workspace} is not a temporary specialist.")
    workspace.refresh_from_db()
    if by.kind == ActorKind.PERSON:
        workspace.tool_modes.pop(OTHERS, None)
        workspace.save(update_fields=["tool_modes"])
    role, _, suffix = workspace.name.rpartition(" (temporary ")
    if role:
        is_taken = Workspace.objects.active().filter(name__iexact=role).exists()
        name = f"{role} ({suffix}" if is_taken else role
        configure_workspace(workspace, by=by, name=name)
    set_archived(workspace, False, by=by)
    audit(by, "keep_specialist", workspace.id)
