from dataclasses import replace

from django.db import transaction
from ninja import Query, Router

from foundation.api.paging import Paging, page_after
from foundation.api.schemas import field_names
from workspaces import models, services
from workspaces.models import lock_workspace
from workspaces.schemas import (
    Mission,
    Missions,
    NewMission,
    NewWorkspace,
    Workspace,
    WorkspaceChange,
    WorkspaceFilters,
    Workspaces,
)
from workspaces.services import WorkspaceSettings, configure_workspace, set_archived, set_paused
from workspaces.shortcuts import visible_workspace
from workspaces.tokens.auth import Bearer, Call, Kind

router = Router(tags=["Workspaces"], by_alias=True)
_SHAPE_FIELDS = {"choices": "outputShape.choices", "schema": "outputShape.jsonSchema"}


@router.post("/workspaces", response={201: Workspace})
@field_names(_SHAPE_FIELDS)
def create_workspace(request: Call, body: NewWorkspace) -> Workspace:
    """Create a worker. Unless you say otherwise, the built-in agent runs it and a person reviews it."""
    settings = body.applied_to(WorkspaceSettings(body.name))
    workspace = services.create_workspace(settings, mission=body.mission, by=request.actor)
    return get_workspace(request, workspace.id)


@router.get("/workspaces", response=Workspaces)
def list_workspaces(request: Call, filters: Query[WorkspaceFilters]) -> Workspaces:
    """Newest first."""
    visible = models.Workspace.objects.visible_to(request.actor)
    page, cursor = page_after(visible if filters.include_archived else visible.active(), filters)
    return Workspaces(items=Workspace.of_all(request, page), next_cursor=cursor)


@router.get("/workspaces/{workspace}", response=Workspace, auth=Bearer(Kind.WORKER))
def get_workspace(request: Call, workspace: str) -> Workspace:
    """By its id or its slug, as at every address under /workspaces."""
    return Workspace.of_all(request, [visible_workspace(request, workspace)])[0]


@router.patch("/workspaces/{workspace}", response=Workspace)
@field_names(_SHAPE_FIELDS)
def update_workspace(request: Call, workspace: str, body: WorkspaceChange) -> Workspace:
    """Change its settings, or pause or archive it. What you leave out stays as it is."""
    row, by = visible_workspace(request, workspace), request.actor
    with transaction.atomic():
        lock_workspace(row.id)
        row.refresh_from_db()
        old = WorkspaceSettings.of(row)
        new = replace(body.applied_to(old), name=old.name if body.name is None else body.name)
        if new != old:
            configure_workspace(row, new, by=by)
        if body.paused is not None:
            set_paused(row, body.paused, by=by)
        if body.archived not in (None, row.archived_at is not None):
            set_archived(row, bool(body.archived), by=by)
    return get_workspace(request, row.id)


@router.post("/workspaces/{workspace}/missions", response={201: Mission})
@field_names({"mission": "text"})
def revise_mission(request: Call, workspace: str, body: NewMission) -> Mission:
    """Write the next version of its mission. Tasks that start from now on get it."""
    row = visible_workspace(request, workspace)
    return Mission.read(services.revise_mission(row, body.text, by=request.actor, reason=body.reason))


@router.get("/workspaces/{workspace}/missions", response=Missions)
def list_missions(request: Call, workspace: str, filters: Query[Paging]) -> Missions:
    """Every version of its mission, newest first."""
    page, cursor = page_after(visible_workspace(request, workspace).missions.all(), filters)
    return Missions(items=list(map(Mission.read, page)), next_cursor=cursor)
