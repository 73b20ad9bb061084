from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from agentrq.api.schemas.common import Answer, Input, Page, Paging, WorkspaceName
from reviews import models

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


class Verdict(Answer):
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
    created_by: str
    created_at: datetime
    undone_at: datetime | None

    @classmethod
    def of(cls, verdict: models.Verdict) -> "Verdict":
        same = {name: getattr(verdict, name) for name in cls.model_fields if name != "created_by"}
        return cls(**same, created_by=verdict.by_name)


class Verdicts(Page):
    items: list[Verdict]
