import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from django.db import transaction
from django.db.models import F, prefetch_related_objects
from pydantic import Field

from agentrq.addresses import mcp_url
from agentrq.mcp.arguments import Offset, WorkspaceId, found, workspace_of
from agentrq.mcp.supervisor.paging import Limit, Paged, page_of
from agentrq.mcp.toolbox import Toolbox, Wire
from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.llm.models import ChatModel
from foundation.llm.types import Json
from foundation.text import tidy
from supervision.heirs import visible_heir
from workspaces import administration
from workspaces.administration import WorkspaceSettings
from workspaces.memory.changes import set_standing_note
from workspaces.memory.examples import Keeping
from workspaces.models import AgentSession, MemoryItem, Mission, Workspace, lock_workspace
from workspaces.sessions import Agent
from workspaces.shapes import Shape, ShapeKind

tools = Toolbox()

Runner = Annotated[
    Literal["builtin", "external"], Field(description='"external" is an agent that connects over MCP.')
]
ReviewPolicy = Annotated[
    Literal["person", "supervisor_first", "supervisor"],
    Field(description="Who reviews its outputs. The supervisor here is AgentRQ's built-in judge."),
]
Examples = Annotated[
    Literal["verbatim", "masked", "none"] | None,
    Field(description='How examples are kept. "masked" also masks the stored ones, which cannot be undone.'),
]
Patterns = Annotated[
    list[str] | None,
    Field(description="Regular expressions for identifiers of your own, in any letter case."),
]
Description = Annotated[str, Field(description="The mission: what the worker is for, and what good work is.")]
Note = Annotated[str | None, Field(description="Kept as one pinned lesson; an empty text retires it.")]
Notifications = Annotated[Json | None, Field(description="Stored and returned, but not acted on.")]


class OutputShape(Wire):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: Json | None = None

    @classmethod
    def of(cls, shape: Shape) -> "OutputShape":
        schema = json.loads(shape.spec) if shape.kind == ShapeKind.JSON else None
        return cls(choices=shape.choices or None, json_schema=schema)

    def shape(self) -> Shape:
        if self.choices is not None and self.json_schema is not None:
            raise Refused("Give outputShape either choices or jsonSchema, not both.")
        if self.json_schema is not None:
            return Shape(ShapeKind.JSON, json.dumps(self.json_schema, indent=2, ensure_ascii=False))
        return Shape() if self.choices is None else Shape(ShapeKind.CHOICE, "\n".join(self.choices))


class WorkspaceInfo(Wire):
    id: str
    created_at: datetime
    updated_at: datetime
    name: str
    description: str
    runner: str
    agent_connected: bool
    mcp_url: str
    allow_all_commands: bool = False
    paused: bool
    output_shape: OutputShape
    examples: str
    mask_patterns: list[str]
    recall_tokens: int
    model_id: str | None
    runs_at_once: int | None
    review_limit: int | None
    review_policy: str
    learns_from_judge: bool
    lessons_need_approval: bool
    archived_at: datetime | None
    is_merged: Annotated[bool, Field(description="It was merged into another, and takes no new tasks.")]
    merged_into_id: str | None
    notification_settings: Json | None
    auto_allowed_tools: list[str] | None
    self_learning_loop_note: str | None


class OneWorkspace(Wire):
    workspace: WorkspaceInfo


class Workspaces(Paged):
    workspaces: list[WorkspaceInfo]


class MissionVersion(Wire):
    version: int
    text: str
    reason: str
    by: str
    created_at: datetime


class Missions(Paged):
    missions: list[MissionVersion]


class ModelInfo(Wire):
    id: str
    name: str
    state: str
    is_default: bool


class Models(Wire):
    models: list[ModelInfo]


@tools.tool(read_only=True)
def list_workspaces(
    agent: Agent, include_archived: bool = False, limit: Limit = 200, offset: Offset = 0
) -> Workspaces:
    """List the workspaces. Each is one worker, and its description is its mission."""
    visible = Workspace.objects.visible_to(agent.actor)
    page, next_offset = page_of(visible if include_archived else visible.active(), offset, limit)
    return Workspaces(workspaces=_described(agent, page), next_offset=next_offset)


@tools.tool(read_only=True)
def get_workspace(agent: Agent, id: WorkspaceId) -> OneWorkspace:
    """Read one workspace's mission and settings."""
    return OneWorkspace(workspace=_described(agent, [workspace_of(agent, id)])[0])


@tools.tool()
@transaction.atomic
def create_workspace(
    agent: Agent,
    name: str,
    description: Description = "",
    runner: Runner = "builtin",
    review_policy: ReviewPolicy = "person",
    output_shape: OutputShape | None = None,
    examples: Examples = None,
    mask_patterns: Patterns = None,
    self_learning_loop_note: Note = None,
    notification_settings: Notifications = None,
) -> OneWorkspace:
    """Create a worker. The built-in agent starts on its tasks at once; an external one needs a token, which
    only a person can make."""
    settings = WorkspaceSettings(
        name,
        runner=Workspace.Runner(runner),
        review_policy=Workspace.ReviewPolicy(review_policy),
        shape=(output_shape or OutputShape()).shape(),
        notification_settings=_storable(notification_settings),
    )
    settings = _with_privacy(settings, examples, mask_patterns)
    workspace = administration.create_workspace(settings, mission=description.strip() or name, by=agent.actor)
    set_standing_note(workspace, self_learning_loop_note or "", by=agent.actor)
    return get_workspace(agent, workspace.id)


@tools.tool(destructive=True)
def update_workspace(
    agent: Agent,
    id: WorkspaceId,
    name: str | None = None,
    description: Description = "",
    reason: Annotated[str, Field(description="Why the mission is changing.")] = "",
    runner: Runner | None = None,
    paused: bool | None = None,
    archived: bool | None = None,
    output_shape: OutputShape | None = None,
    model_id: Annotated[str | None, Field(description='From listModels, or "" for the default.')] = None,
    runs_at_once: Annotated[int | None, Field(description="0 for the runner's usual number.")] = None,
    review_limit: Annotated[
        int | None, Field(description="Most outputs ahead of review; 0 for no limit.")
    ] = None,
    review_policy: ReviewPolicy | None = None,
    learns_from_judge: Annotated[
        bool | None, Field(description="Keep what the built-in judge teaches without asking a person.")
    ] = None,
    lessons_need_approval: Annotated[
        bool | None, Field(description="The lessons that verdicts would teach wait for an admin.")
    ] = None,
    examples: Examples = None,
    mask_patterns: Patterns = None,
    recall_tokens: Annotated[int | None, Field(description="Tokens of memory that a task is given.")] = None,
    self_learning_loop_note: Note = None,
    notification_settings: Notifications = None,
) -> OneWorkspace:
    """Change a workspace's mission or settings, or pause or archive it. What you leave out stays as it is."""
    workspace, by = workspace_of(agent, id), agent.actor
    masking = _with_privacy(WorkspaceSettings.of(workspace), examples, mask_patterns)
    begun = administration.begin_masking(workspace, masking, by=by)
    with transaction.atomic():
        lock_workspace(workspace.id)
        workspace.refresh_from_db()
        old = WorkspaceSettings.of(workspace)
        new = replace(
            old,
            name=name or old.name,
            runner=Workspace.Runner(runner or old.runner),
            shape=output_shape.shape() if output_shape else old.shape,
            model=old.model if model_id is None else _model(model_id),
            runs_at_once=old.runs_at_once if runs_at_once is None else runs_at_once or None,
            review_limit=old.review_limit if review_limit is None else review_limit or None,
            review_policy=Workspace.ReviewPolicy(review_policy or old.review_policy),
            learns_from_judge=old.learns_from_judge if learns_from_judge is None else learns_from_judge,
            lessons_need_approval=old.lessons_need_approval
            if lessons_need_approval is None
            else lessons_need_approval,
            recall_tokens=old.recall_tokens if recall_tokens is None else recall_tokens,
            notification_settings=_storable(notification_settings),
        )
        administration.configure_workspace(
            workspace, _with_privacy(new, examples, mask_patterns), by=by, begun=begun
        )
        if tidy(description) not in ("", workspace.mission.text):
            administration.revise_mission(workspace, description, by=by, reason=reason or "No reason given")
        if paused is not None:
            administration.set_paused(workspace, paused, by=by)
        if archived is not None:
            administration.set_archived(workspace, archived, by=by)
        if self_learning_loop_note is not None:
            set_standing_note(workspace, self_learning_loop_note, by=by)
    return get_workspace(agent, id)


@tools.tool(destructive=True)
def pause_all(
    agent: Agent, paused: Annotated[bool, Field(description="false resumes them.")] = True
) -> Workspaces:
    """Pause every workspace, so that none starts a task. Resuming after that leaves paused those that
    had been paused one by one."""
    (administration.pause_all if paused else administration.resume_all)(by=agent.actor)
    return list_workspaces(agent)


@tools.tool(read_only=True)
def get_mission_history(
    agent: Agent, workspace_id: WorkspaceId, limit: Limit = 10, offset: Offset = 0
) -> Missions:
    """List a workspace's missions, newest first, each with its author and reason."""
    page, next_offset = page_of(workspace_of(agent, workspace_id).missions.all(), offset, limit)
    missions = [
        MissionVersion(version=m.version, text=m.text, reason=m.reason, by=m.by_name, created_at=m.created_at)
        for m in page
    ]
    return Missions(missions=missions, next_offset=next_offset)


@tools.tool(read_only=True)
def list_models(agent: Agent) -> Models:
    """List the models that an admin has set up, for choosing one with updateWorkspace."""
    models = ChatModel.objects.all()
    return Models(
        models=[ModelInfo(id=m.id, name=str(m), state=m.state, is_default=m.is_default) for m in models]
    )


def _with_privacy(settings: WorkspaceSettings, examples: Examples, patterns: Patterns) -> WorkspaceSettings:
    if examples:
        keeps, masks = examples != "none", examples == "masked"
        settings = replace(settings, keeps_examples=keeps, masks_examples=masks)
    return settings if patterns is None else replace(settings, mask_patterns="\n".join(patterns))


def _model(model_id: str) -> ChatModel | None:
    return (
        found(ChatModel.objects.all(), model_id, "model", "listModels gives the ids.") if model_id else None
    )


def _storable(settings: Json | None) -> Json | None:
    if "\\u0000" in checked_text(json.dumps(settings), "notificationSettings", limits.SCHEMA):
        raise Refused("notificationSettings cannot hold a NUL character.")
    return settings


def _described(agent: Agent, workspaces: Sequence[Workspace]) -> list[WorkspaceInfo]:
    current = Mission.objects.filter(workspace__in=workspaces, version=F("workspace__mission_version"))
    missions = dict(current.values_list("workspace_id", "text"))
    standing = MemoryItem.objects.active().filter(
        workspace__in=workspaces, source=MemoryItem.Source.STANDING_NOTE
    )
    notes = dict(standing.values_list("workspace_id", "current__text"))
    connected = AgentSession.objects.connected().workspace_ids()
    prefetch_related_objects(workspaces, "allowed_tools")
    return [
        WorkspaceInfo(
            id=workspace.id,
            created_at=workspace.created_at,
            updated_at=workspace.updated_at,
            name=workspace.name,
            description=missions[workspace.id],
            runner=workspace.runner,
            agent_connected=workspace.id in connected,
            mcp_url=mcp_url(agent.origin, workspace.id),
            paused=workspace.is_paused,
            output_shape=OutputShape.of(workspace.shape),
            examples=Keeping.of(workspace).value,
            mask_patterns=workspace.mask_patterns.splitlines(),
            recall_tokens=workspace.recall_tokens,
            model_id=workspace.model_id,
            runs_at_once=workspace.runs_at_once,
            review_limit=workspace.review_limit,
            review_policy=workspace.review_policy,
            learns_from_judge=workspace.learns_from_judge,
            lessons_need_approval=workspace.lessons_need_approval,
            archived_at=workspace.archived_at,
            is_merged=workspace.is_merged,
            merged_into_id=heir.id if (heir := visible_heir(workspace, agent.actor)) else None,
            notification_settings=workspace.notification_settings or None,
            auto_allowed_tools=[tool.name for tool in workspace.allowed_tools.all()] or None,
            self_learning_loop_note=notes.get(workspace.id),
        )
        for workspace in workspaces
    ]
