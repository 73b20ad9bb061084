"""Sets whether each of a workspace's tools is allowed, asked for or denied, and answers requests."""

from collections.abc import Collection
from enum import StrEnum

from django.db import transaction
from django.db.models import QuerySet

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, Role
from foundation.accounts.models import audit
from foundation.errors import NotFound, Refused
from foundation.text import one_line
from tasks.external.models import Permission
from tasks.external.pushes import settle_permission
from tasks.lifecycle import append_event, move
from tasks.models import Event, Task
from tasks.services import allow_all_tools
from tasks.states import Move
from tasks.tools.catalog import ASK_QUESTION, CATALOG
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need
from workspaces.tools.models import ServerTool, ToolMode

_STRICTEST_LAST = ToolMode.values
# In `Workspace.tool_modes`, the mode of every tool that is not named, those of later versions included.
OTHERS = "*"
MAX_WAITING = 100
ALLOW, DENY = Permission.Answer.ALLOW, Permission.Answer.DENY
_ALWAYS = "always, in this workspace"


@transaction.atomic
def set_tool_mode(workspace: Workspace, names: Collection[str], mode: str, *, by: Actor) -> None:
    """Set the mode of tools. An agent may take a tool away, but only a person gives one."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    modes = all_modes(workspace)
    for name in names:
        if name not in modes:
            raise NotFound(f"{workspace} has no tool called “{one_line(name, 80)}”.")
        if mode not in (possible := possible_modes(name)):
            raise Refused(f"The mode of {name} must be one of: {', '.join(possible)}.")
        if _STRICTEST_LAST.index(mode) < _STRICTEST_LAST.index(modes[name]):
            by.require_person()
    if changed := [name for name in names if modes[name] != mode]:
        apply_mode(workspace, changed, ToolMode(mode), by=by)
        _check_count(workspace)
        audit(by, "set_tool_mode", workspace.id, tools=changed, mode=mode)


def _check_count(workspace: Workspace) -> None:
    if (count := server_tools(workspace).exclude(mode=ToolMode.DENY).count()) > limits.SERVER_TOOLS_IN_USE:
        raise Refused(
            f"The worker would have {count:,} tools from MCP servers; the limit is "
            f"{limits.SERVER_TOOLS_IN_USE}, since models take no more. Deny some first."
        )


def built_in_modes(workspace: Workspace) -> dict[str, ToolMode]:
    return modes_from(_chosen(workspace))


def modes_from(chosen: dict[str, str]) -> dict[str, ToolMode]:
    """Give every built-in tool its mode, from a workspace's `tool_modes`."""
    return {
        tool.name: ToolMode(chosen.get(tool.name) or chosen.get(OTHERS) or tool.default_mode)
        for tool in CATALOG
    }


def server_tools(workspace: Workspace) -> QuerySet[ServerTool]:
    return ServerTool.objects.filter(server__workspace=workspace)


def all_modes(workspace: Workspace) -> dict[str, str]:
    return {**built_in_modes(workspace), **dict(server_tools(workspace).values_list("name", "mode"))}


def possible_modes(name: str) -> list[ToolMode]:
    """List a tool's modes. Asking a question has no "ask", since it goes to a person anyway."""
    return [mode for mode in ToolMode if (name, mode) != (ASK_QUESTION, ToolMode.ASK)]


def modes_allowing_only(names: Collection[str]) -> dict[str, str]:
    """Make the `tool_modes` that allow these built-in tools, each in its usual mode, and no other."""
    usual = {tool.name: tool.default_mode.value for tool in CATALOG if tool.name in names}
    return usual | {OTHERS: ToolMode.DENY.value}


def store_mode(workspace: Workspace, names: Collection[str], mode: ToolMode) -> None:
    """Save the mode of tools. The caller has checked the right, and holds the workspace's lock."""
    workspace.tool_modes = _chosen(workspace) | {t.name: mode.value for t in CATALOG if t.name in names}
    workspace.save(update_fields=["tool_modes"])
    server_tools(workspace).filter(name__in=names).update(mode=mode)


def _chosen(workspace: Workspace) -> dict[str, str]:
    return dict(Workspace.objects.values_list("tool_modes", flat=True).get(pk=workspace.pk))


class Decision(StrEnum):
    ALLOW = "allow"
    ALWAYS = "always"
    ALL_FOR_TASK = "all_for_task"
    DENY = "deny"


def ask_for_permission(permission: Permission, *, by: Actor) -> None:
    """Ask a person for a permission, unless a rule answers it. The caller holds the workspace's lock."""
    if rule := _rule_for(permission):
        _settle(permission, *rule, by=SYSTEM)
    else:
        needs = permission.workspace.needs
        needs.create(kind=Need.Kind.PERMISSION, subject_id=permission.id, role=Role.REVIEWER)
        _note(permission, f"Asked for permission to use {permission.tool_name}.", by)


@transaction.atomic
def answer_permission(permission: Permission, decision: Decision, *, by: Actor) -> None:
    is_for_once = decision in (Decision.ALLOW, Decision.DENY)
    by.require(Role.REVIEWER if is_for_once else Role.ADMIN, permission.workspace_id)
    lock_workspace(permission.workspace_id)
    permission.refresh_from_db()
    if permission.answer:
        raise Refused(f"This has already been answered with “{permission.answer}”: {permission.answered_by}.")
    why = _ALWAYS if decision == Decision.ALWAYS else ""
    _settle(permission, DENY if decision == Decision.DENY else ALLOW, why, by=by)
    if decision == Decision.ALWAYS:
        _allow_always(permission, by)
    elif decision == Decision.ALL_FOR_TASK:
        _allow_all_for_task(permission, by)
    audit(by, "answer_permission", permission.id, decision=decision, tool=permission.tool_name)


def apply_mode(workspace: Workspace, names: Collection[str], mode: ToolMode, *, by: Actor) -> None:
    """Save a mode, and answer the built-in agent's open requests by it. The caller holds the lock."""
    store_mode(workspace, names, mode)
    waiting = workspace.permissions.filter(token=None, tool_name__in=names, answer="")
    if mode == ToolMode.ALLOW:
        for each in waiting.filter(is_repeat=False):
            _settle(each, ALLOW, _ALWAYS, by=by)
    elif mode == ToolMode.DENY:
        for each in waiting:
            _settle(each, DENY, "the worker no longer has this tool", by=by)


def _allow_always(permission: Permission, by: Actor) -> None:
    """Allow a tool from now on, for the kind of agent that asked. The other's may have the same name."""
    by.require_person()
    workspace, name = permission.workspace, permission.tool_name
    if permission.token_id is None:
        apply_mode(workspace, [name], ToolMode.ALLOW, by=by)
        return
    workspace.allowed_tools.get_or_create(name=name, defaults=dict(by.signature))
    for each in workspace.permissions.filter(token__isnull=False, tool_name=name, answer=""):
        _settle(each, ALLOW, _ALWAYS, by=by)


def _allow_all_for_task(permission: Permission, by: Actor) -> None:
    if permission.task is None:
        raise Refused("This request names no task.")
    allow_all_tools(permission.task, True, by=by)
    for each in permission.task.permissions.filter(answer="", is_repeat=False):
        _settle(each, ALLOW, "", by=by)


def _rule_for(permission: Permission) -> tuple[Permission.Answer, str] | None:
    if permission.task and permission.task.erased_at:
        return DENY, "the task was erased"
    if permission.token_id and permission.workspace.allowed_tools.filter(name=permission.tool_name).exists():
        return ALLOW, "it is always allowed here"
    if permission.run and permission.run.task.allows_all_tools and not permission.is_repeat:
        return ALLOW, "every tool is allowed for this task"
    if len(permission.input) + len(permission.description) > limits.BRIEF:
        return DENY, f"its input is over {limits.BRIEF:,} characters, too long to be shown"
    # The built-in agent's are bounded by its tasks, each of which waits.
    asked = Need.objects.filter(workspace=permission.workspace_id, kind=Need.Kind.PERMISSION)
    if permission.token_id and asked.count() >= MAX_WAITING:
        return DENY, f"{MAX_WAITING} requests are waiting already"
    return None


def _settle(permission: Permission, answer: Permission.Answer, why: str, *, by: Actor) -> None:
    settle_permission(permission, answer, by.name)
    verb = "Allowed" if answer == ALLOW else "Denied"
    _note(
        permission,
        f"{verb} {permission.tool_name}{f' ({why})' if why else ''}: {one_line(permission.input, 300)}",
        by,
    )
    waiting = Task.objects.filter(pk=permission.task_id or "", waiting_for=Task.WaitingFor.PERMISSION)
    if (task := waiting.first()) and not task.permissions.filter(token=None, answer="").exists():
        move(task, Move.RESUME)


def _note(permission: Permission, text: str, by: Actor) -> None:
    task = Task.objects.briefly().filter(pk=permission.task_id or "").first()
    if task and task.last_seq < limits.EVENTS_A_TASK:
        append_event(task, Event.Kind.NOTE, text, by=by)
