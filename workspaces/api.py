"""The MCP tools and REST routes of workspaces."""

from typing import Annotated, Any

from django.db import transaction
from ninja import Query, Router
from pydantic import Field

from foundation.api.errors import field_names
from foundation.api.paging import Limit, Offset, Paged, Paging, page_after, page_of
from foundation.api.schemas import JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.llm.models import ChatModel
from workspaces import models, schemas, services
from workspaces.memory.services import set_standing_note
from workspaces.schemas import Mission, Settings, Workspace, WorkspaceId, for_service, workspace_infos
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools = Toolbox("workspaces")
router = Router(tags=["Workspaces"], by_alias=True)

Description = Annotated[str, Field(description="The mission: what the worker is for, and what good work is.")]
Note = Annotated[str | None, Field(description="Kept as one pinned lesson; an empty text retires it.")]
_SHAPE_FIELDS = {"choices": "outputShape.choices", "schema": "outputShape.jsonSchema"}


class OneWorkspace(JsonModel):
    workspace: schemas.WorkspaceInfo


class WorkspaceList(Paged):
    workspaces: list[schemas.WorkspaceInfo]


class MissionHistory(Paged):
    missions: list[schemas.MissionInfo]


class ModelInfo(Schema):
    id: str
    name: str
    state: str
    is_default: bool


class Models(JsonModel):
    models: list[ModelInfo]


@tools.tool(read_only=True)
def list_workspaces(
    agent: Agent, include_archived: bool = False, limit: Limit = 200, offset: Offset = 0
) -> WorkspaceList:
    """List the workspaces. Each is one worker, and its description is its mission."""
    visible = models.Workspace.objects.visible_to(agent.actor)
    page, next_offset = page_of(visible if include_archived else visible.active(), offset, limit)
    return WorkspaceList(workspaces=workspace_infos(agent, page), next_offset=next_offset)


@tools.tool(read_only=True)
def get_workspace(agent: Agent, id: WorkspaceId) -> OneWorkspace:
    """Read one workspace's mission and settings."""
    return OneWorkspace(workspace=workspace_infos(agent, [workspace_of(agent, id)])[0])


@tools.tool(keywords=Settings)
@transaction.atomic
def create_workspace(
    agent: Agent,
    name: str,
    description: Description = "",
    self_learning_loop_note: Note = None,
    **settings: Any,
) -> OneWorkspace:
    """Create a worker. The built-in agent, which is the default, starts on its tasks at once; an external one
    needs a token, which only a person can make."""
    mission = description.strip() or name
    workspace = services.create_workspace(name, mission=mission, by=agent.actor, **for_service(settings))
    set_standing_note(workspace, self_learning_loop_note or "", by=agent.actor)
    return get_workspace(agent, workspace.id)


@tools.tool(destructive=True, keywords=schemas.WorkspaceChange)
def update_workspace(
    agent: Agent,
    id: WorkspaceId,
    description: Description = "",
    reason: Annotated[str, Field(description="Why the mission is changing.")] = "",
    self_learning_loop_note: Note = None,
    note_version_id: Annotated[
        int, Field(description="The one that you read. A change since is refused.")
    ] = 0,
    **changes: Any,
) -> OneWorkspace:
    """Change a workspace's mission or settings, or pause or archive it. What you leave out stays as it is."""
    workspace, by = workspace_of(agent, id), agent.actor
    changes = for_service(changes | {"name": changes["name"] or None})
    with transaction.atomic():
        services.update_workspace(workspace, by=by, mission=description, reason=reason, **changes)
        if self_learning_loop_note is not None:
            set_standing_note(workspace, self_learning_loop_note, by=by, version_id=note_version_id)
    return get_workspace(agent, id)


@tools.tool(destructive=True)
def pause_all(
    agent: Agent, paused: Annotated[bool, Field(description="false resumes them.")] = True
) -> WorkspaceList:
    """Pause every workspace, so that none starts a task. Resuming after that leaves paused those that
    had been paused one by one."""
    services.set_all_paused(paused, by=agent.actor)
    return list_workspaces(agent)


@tools.tool(read_only=True)
def get_mission_history(
    agent: Agent, workspace_id: WorkspaceId, limit: Limit = 10, offset: Offset = 0
) -> MissionHistory:
    """List a workspace's missions, newest first, each with its author and reason."""
    page, next_offset = page_of(workspace_of(agent, workspace_id).missions.all(), offset, limit)
    return MissionHistory(missions=list(map(schemas.MissionInfo.read, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def list_models(agent: Agent) -> Models:
    """List the models that an admin has set up, for choosing one with updateWorkspace."""
    return Models(models=[ModelInfo.read(model, name=str(model)) for model in ChatModel.objects.all()])


@router.post("/workspaces", response={201: Workspace})
@field_names(_SHAPE_FIELDS)
def create_workspace_route(request: Call, body: schemas.NewWorkspace) -> Workspace:
    """Create a worker. Unless you say otherwise, the built-in agent runs it and a person reviews it."""
    return _read(request, services.create_workspace(by=request.actor, **for_service(dict(body))))


@router.get("/workspaces", response=schemas.Workspaces)
def list_workspaces_route(request: Call, filters: Query[schemas.WorkspaceFilters]) -> schemas.Workspaces:
    """List the workspaces, newest first."""
    visible = models.Workspace.objects.visible_to(request.actor)
    page, cursor = page_after(visible if filters.include_archived else visible.active(), filters)
    return schemas.Workspaces(
        items=Workspace.of_all(page, request.build_absolute_uri("/")), next_cursor=cursor
    )


@router.get("/workspaces/{workspace}", response=Workspace, auth=Bearer(Kind.WORKER))
def get_workspace_route(request: Call, workspace: str) -> Workspace:
    """Read a workspace by its id or its slug, as at every address under /workspaces."""
    return _read(request, visible_workspace(request, workspace))


@router.patch("/workspaces/{workspace}", response=Workspace)
@field_names(_SHAPE_FIELDS)
def update_workspace_route(request: Call, workspace: str, body: schemas.WorkspaceChange) -> Workspace:
    """Change its settings, or pause or archive it. What you leave out stays as it is."""
    row = visible_workspace(request, workspace)
    services.update_workspace(row, by=request.actor, **for_service(dict(body)))
    return _read(request, row)


@router.post("/workspaces/{workspace}/missions", response={201: Mission})
@field_names({"mission": "text"})
def revise_mission(request: Call, workspace: str, body: schemas.NewMission) -> Mission:
    """Write the next version of its mission. Tasks that start from now on get it."""
    row = visible_workspace(request, workspace)
    return Mission.read(services.revise_mission(row, body.text, by=request.actor, reason=body.reason))


@router.get("/workspaces/{workspace}/missions", response=schemas.Missions)
def list_missions(request: Call, workspace: str, filters: Query[Paging]) -> schemas.Missions:
    """List every version of its mission, newest first."""
    page, cursor = page_after(visible_workspace(request, workspace).missions.all(), filters)
    return schemas.Missions(items=list(map(Mission.read, page)), next_cursor=cursor)


def _read(call: Call, row: models.Workspace) -> Workspace:
    (workspace,) = Workspace.of_all([row], call.build_absolute_uri("/"))
    return workspace.for_worker() if call.kind == Kind.WORKER else workspace
