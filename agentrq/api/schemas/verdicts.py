from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from agentrq.api.paging import Page, Paging
from agentrq.api.routing import Input
from agentrq.api.schemas.common import WorkspaceName
from agentrq.mcp.toolbox import From, Schema

VerdictKind = Literal["approve", "edit", "revise", "reject", "escalate"]
Cause = Literal["worker", "brief", "wrong_worker"]


class NewVerdict(Input):
    output_id: Annotated[str, Field(description="The version that you read.")]
    kind: VerdictKind
    note: Annotated[str, Field(description='Needed for "revise" and "reject". It becomes a lesson.')] = ""
    edited_output: Annotated[str, Field(description='For "edit": the whole corrected text.')] = ""
    cause: Annotated[Cause, Field(description='Whose fault it is. Only "worker" teaches the worker.')] = (
        "worker"
    )
    this_task_only: Annotated[bool, Field(description="Learn nothing from the note or the edit.")] = False


class VerdictFilters(Paging):
    workspace: WorkspaceName = ""
    task_id: str = ""


class Verdict(Schema):
    id: str
    task_id: str
    workspace_id: str
    output_id: Annotated[str, Field(description="The version that was judged.")]
    edited_output_id: Annotated[str | None, Field(description="The version that an edit made.")]
    kind: VerdictKind
    note: str
    cause: Cause
    this_task_only: bool
    is_automatic: Annotated[bool, Field(description="The built-in judge gave it.")]
    created_by: Annotated[str, From("by_name")]
    created_at: datetime
    undone_at: datetime | None


class Verdicts(Page):
    items: list[Verdict]
