"""The MCP tools and REST routes of workspaces."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from django.db import transaction
from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire, found
from foundation.api.tools import Toolbox
from foundation.llm.models import ChatModel
from foundation.text import tidy
from workspaces import services
from workspaces.memory.services import set_standing_note
from workspaces.models import Workspace, lock_workspace
from workspaces.schemas import (
    ReviewPolicy,
    Runner,
    ToolOutputShape,
    WorkspaceId,
    WorkspaceInfo,
    workspace_infos,
)
from workspaces.services import WorkspaceSettings
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("workspaces")

Examples = Annotated[
    Literal["verbatim", "masked", "none"] | None,
    Field(description='How tasks are given examples: "masked" by default. "verbatim" also unmasks lessons.'),
]
Patterns = Annotated[
    list[str] | None,
    Field(description="Regular expressions for identifiers of your own, in any letter case."),
]
Description = Annotated[str, Field(description="The mission: what the worker is for, and what good work is.")]
Note = Annotated[str | None, Field(description="Kept as one pinned lesson; an empty text retires it.")]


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
    return Workspaces(workspaces=workspace_infos(agent, page), next_offset=next_offset)


@tools.tool(read_only=True)
def get_workspace(agent: Agent, id: WorkspaceId) -> OneWorkspace:
    """Read one workspace's mission and settings."""
    return OneWorkspace(workspace=workspace_infos(agent, [workspace_of(agent, id)])[0])


@tools.tool()
@transaction.atomic
def create_workspace(
    agent: Agent,
    name: str,
    description: Description = "",
    runner: Runner = "builtin",
    review_policy: ReviewPolicy = "person",
    output_shape: ToolOutputShape | None = None,
    examples: Examples = None,
    mask_patterns: Patterns = None,
    self_learning_loop_note: Note = None,
) -> OneWorkspace:
    """Create a worker. The built-in agent starts on its tasks at once; an external one needs a token, which
    only a person can make."""
    settings = WorkspaceSettings(
        name,
        runner=Workspace.Runner(runner),
        review_policy=Workspace.ReviewPolicy(review_policy),
        shape=(output_shape or ToolOutputShape()).shape(),
    )
    settings = _with_privacy(settings, examples, mask_patterns)
    workspace = services.create_workspace(settings, mission=description.strip() or name, by=agent.actor)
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
    output_shape: ToolOutputShape | None = None,
    model_id: Annotated[str | None, Field(description='From listModels, or "" for the default.')] = None,
    fallback_model_id: Annotated[
        str | None, Field(description='Does the work while the model is down; "" for none.')
    ] = None,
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
) -> OneWorkspace:
    """Change a workspace's mission or settings, or pause or archive it. What you leave out stays as it is."""
    workspace, by = workspace_of(agent, id), agent.actor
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
            fallback_model=old.fallback_model if fallback_model_id is None else _model(fallback_model_id),
            runs_at_once=old.runs_at_once if runs_at_once is None else runs_at_once or None,
            review_limit=old.review_limit if review_limit is None else review_limit or None,
            review_policy=Workspace.ReviewPolicy(review_policy or old.review_policy),
            learns_from_judge=old.learns_from_judge if learns_from_judge is None else learns_from_judge,
            lessons_need_approval=old.lessons_need_approval
            if lessons_need_approval is None
            else lessons_need_approval,
            recall_tokens=old.recall_tokens if recall_tokens is None else recall_tokens,
        )
        services.configure_workspace(workspace, _with_privacy(new, examples, mask_patterns), by=by)
        if tidy(description) not in ("", workspace.mission.text):
            services.revise_mission(workspace, description, by=by, reason=reason or "No reason given")
        if paused is not None:
            services.set_paused(workspace, paused, by=by)
        if archived is not None:
            services.set_archived(workspace, archived, by=by)
        if self_learning_loop_note is not None:
            set_standing_note(workspace, self_learning_loop_note, by=by)
    return get_workspace(agent, id)


@tools.tool(destructive=True)
def pause_all(
    agent: Agent, paused: Annotated[bool, Field(description="false resumes them.")] = True
) -> Workspaces:
    """Pause every workspace, so that none starts a task. Resuming after that leaves paused those that
    had been paused one by one."""
    (services.pause_all if paused else services.resume_all)(by=agent.actor)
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
