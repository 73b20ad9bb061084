from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from agentrq.addresses import public_url
from agentrq.api.access import Call
from agentrq.api.paging import Page, Paging
from agentrq.api.progress import outcome_of_request
from agentrq.api.routing import Input
from agentrq.api.schemas.common import Outcome, Submission, Version, Waiting, Work, WorkspaceName
from agentrq.api.schemas.outputs import File, Output
from agentrq.holds import Hold, hold_of_plan
from agentrq.mcp.toolbox import Schema
from supervision import models
from supervision.plans.progress import Plan, Stage, StepProgress
from supervision.plans.replacing import replaced_work
from supervision.requests.answers import answer_of
from supervision.requests.submitting import files_of

_STATES = ", ".join(models.Request.State.values)


class NewRequest(Submission):
    planning: Annotated[Literal["auto", "always", "never"], Field(description="Force or forbid a plan.")] = (
        "auto"
    )
    token_limit: Annotated[int | None, Field(description="The most that it may spend, in tokens.")] = None
    dollar_limit: Annotated[float | None, Field(description="The same in US dollars.")] = None


class WorkerChoice(Input):
    workspace: WorkspaceName


class PlanApproval(Input):
    plan_version: Annotated[Version | None, Field(description="The one that you read. Do send it.")] = None


class Acceptance(Input):
    answer_version: Annotated[str, Field(description="The one that you read. Do send it.")] = ""


class RequestFilters(Paging):
    state: Annotated[str, Field(description=f"One, or several with commas: {_STATES}.")] = ""
    reference: Annotated[str, Field(description="The whole reference.")] = ""


class Step(Schema):
    id: str
    title: str
    goal: Annotated[str, Field(description="Empty where the request is passed on word for word.")]
    state: Annotated[str, Field(description=f"One of: {', '.join(Stage.values)}.")]
    workspace_id: str | None
    after: Annotated[list[str], Field(description="The ids of the steps that it builds on.")]
    task_ids: Annotated[list[str], Field(description="Once it has started: one, or one for each item.")]

    @classmethod
    def of(cls, progress: StepProgress) -> "Step":
        step = progress.step
        return cls(
            id=step.id,
            title=step.title,
            goal=step.goal,
            state=progress.stage,
            workspace_id=step.workspace_id,
            after=step.after,
            task_ids=[piece.task_id for piece in progress.pieces],
        )


class JoinedAnswer(Schema):
    version: str
    text: Annotated[str, Field(description="The approved outputs, word for word, and what is missing.")]
    missing: Annotated[list[str], Field(description="Each step that has no approved output, and why.")]


class RequestSummary(Work):
    state: Annotated[str, Field(description=f"One of: {_STATES}.")]
    state_note: Annotated[str | None, Field(description="Why it waits. A running one with a note is stuck.")]
    waiting: Annotated[Waiting | None, Field(description="Set while it, or a step, waits for a person.")]
    created_by: str
    created_at: datetime

    @classmethod
    def listed(cls, call: Call, request: models.Request, hold: Hold | None) -> "RequestSummary":
        return RequestSummary(
            id=request.id,
            url=public_url(call.build_absolute_uri("/"), request.get_absolute_url()),
            title=request.title,
            state=request.state,
            state_note=request.state_note or None,
            waiting=Waiting.of(hold),
            created_by=request.by_name,
            created_at=request.created_at,
            reference=request.reference or None,
            source_url=request.source_url or None,
            metadata=request.metadata,
        )


class Request(RequestSummary):
    outcome: Annotated[
        Outcome | None,
        Field(description='"approved" once answered with approved work. With one step, how its task ended.'),
    ]
    output: Annotated[Output | None, Field(description="With one task, that task's output, approved or not.")]
    answer: Annotated[JoinedAnswer | None, Field(description="Null until a step is approved.")]
    plan_version: int
    steps: list[Step]
    replaces: Annotated[
        list[str], Field(description="The titles of the work that approving a new plan would end.")
    ]
    brief: str
    attachments: list[File]

    @classmethod
    def of(cls, call: Call, request: models.Request) -> "Request":
        plan = Plan(request)
        answer, outcome = answer_of(plan), outcome_of_request(plan)
        joined = JoinedAnswer(version=answer.version, text=answer.text, missing=answer.missing)
        output = plan.pieces[0].task.output if len(plan) == len(plan.pieces) == 1 else None
        return cls(
            **dict(RequestSummary.listed(call, request, hold_of_plan(plan))),
            outcome=outcome,
            output=Output.of(output) if output else None,
            answer=joined if answer.parts or outcome == "approved" else None,
            plan_version=request.plan_version,
            steps=[Step.of(each) for each in plan],
            replaces=[title for title, _ in replaced_work(request)],
            brief=request.text,
            attachments=[File.of(file) for file in files_of(request.id)],
        )


class Requests(Page):
    items: list[RequestSummary]
