"""Requests as MCP and REST take and return them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from foundation.addresses import public_url
from foundation.api.paging import Page, Paging
from foundation.api.schemas import Input, Schema, Version, Wire
from supervision.plans.models import Piece
from supervision.plans.progress import Plan, Stage, StepProgress, stage_of
from supervision.plans.services import replaced_work
from supervision.requests import models
from supervision.requests.holds import Hold, hold_of_plan
from supervision.requests.services import answer_of, files_of
from tasks.schemas import OUTCOMES, File, Outcome, Output, Submission, Waiting, Work
from tasks.states import SUPERSEDED, WaitReason
from workspaces.schemas import WorkspaceName
from workspaces.tokens.auth import Call

ANSWER_CHARACTERS = 200_000

RequestId = Annotated[str, Field(description="The request's id.")]
_STATES = ", ".join(models.Request.State.values)


# A request as the supervisor's tools return it.


class PieceInfo(Wire):
    id: str
    task_id: str
    workspace_id: str
    state: str
    item: str | None
    is_unreviewed: bool | None

    @classmethod
    def of(cls, piece: Piece) -> "PieceInfo":
        task = piece.task
        return cls(
            id=piece.id,
            task_id=task.id,
            workspace_id=task.workspace_id,
            state=stage_of(piece),
            item=piece.item or None,
            is_unreviewed=task.is_unreviewed or None,
        )


class StepInfo(Wire):
    id: str
    title: str
    state: str
    workspace_id: str | None
    task_id: Annotated[str | None, Field(description="Once it has started, unless it fans out.")]
    pieces: list[PieceInfo]
    rationale: str
    confidence: float | None
    after: list[str]
    goal: Annotated[str, Field(description="Empty where the request is passed on word for word.")]
    context: str
    inputs: str
    constraints: str
    expected_output: str
    criteria: str
    gets_request: bool
    filenames: list[str]
    items: list[str]
    items_from: str
    review: str
    specialist_role: str
    specialist_context: str
    specialist_tools: list[str]
    problem: str

    @classmethod
    def of(cls, progress: StepProgress) -> "StepInfo":
        step, pieces = progress.step, list(map(PieceInfo.of, progress.pieces))
        derived = {
            "state": progress.stage,
            "pieces": pieces,
            "task_id": pieces[0].task_id if pieces and not step.fans_out else None,
        }
        return cls.model_validate(
            {name: getattr(step, name) for name in cls.model_fields if name not in derived} | derived
        )


class CandidateInfo(Wire):
    workspace_id: str
    confidence: float


class ReplacedWork(Wire):
    title: str
    state: str


class EarlierPlan(Wire):
    replaced: Annotated[list[ReplacedWork], Field(description="What approving the new plan would end.")]

    @classmethod
    def of(cls, request: models.Request) -> "EarlierPlan | None":
        replaced = [ReplacedWork(title=title, state=stage) for title, stage in replaced_work(request)]
        return cls(replaced=replaced) if request.earlier_plan else None


class WaitingInfo(Wire):
    reason: WaitReason
    message: str


class RequestRow(Wire):
    id: str
    title: str
    state: Annotated[str, Field(description=f"One of: {', '.join(models.Request.State.values)}.")]
    state_note: Annotated[str | None, Field(description="Why it waits. A running one with a note is stuck.")]
    waiting: Annotated[WaitingInfo | None, Field(description="Set while it, or a step, waits for a person.")]
    created_at: datetime
    created_by: str
    reference: str | None
    source_url: str | None
    metadata: dict[str, Any] | None

    @classmethod
    def of(cls, request: models.Request, hold: Hold | None) -> "RequestRow":
        waiting = (
            WaitingInfo(reason=hold.reason, message=hold.message) if hold and hold.needs_person else None
        )
        return cls(
            id=request.id,
            title=request.title,
            state=request.state,
            state_note=request.state_note or None,
            waiting=waiting,
            created_at=request.created_at,
            created_by=request.by_name,
            reference=request.reference or None,
            source_url=request.source_url or None,
            metadata=request.metadata or None,
        )


class RequestInfo(RequestRow):
    text: str
    filenames: list[str]
    plan_version: int
    steps: list[StepInfo]
    earlier_plan: Annotated[
        EarlierPlan | None,
        Field(description="While a new plan is made or proposed. replan with keepEarlier goes back to it."),
    ]
    candidates: Annotated[list[CandidateInfo] | None, Field(description="While it is unrouted.")]
    similar_request_id: str | None
    answer_version: str | None
    answer: Annotated[
        str | None, Field(description="The approved pieces so far, joined, and what is missing.")
    ]


class OneRequest(Wire):
    request: RequestInfo


def one_request(request: models.Request) -> OneRequest:
    request.refresh_from_db()
    plan = Plan(request)
    answer = answer_of(plan)
    text = answer.text if answer.parts or request.state == models.Request.State.ANSWERED else None
    if text and len(text) > ANSWER_CHARACTERS:
        text = f"{text[:ANSWER_CHARACTERS]}\n\n[Cut off here. getTask gives each piece's output whole.]"
    decision = request.decisions.last() if request.state == models.Request.State.UNROUTED else None
    info = RequestInfo(
        **dict(RequestRow.of(request, hold_of_plan(plan))),
        text=request.text,
        filenames=[file.filename for file in request.files.all()],
        plan_version=request.plan_version,
        steps=list(map(StepInfo.of, plan)),
        earlier_plan=EarlierPlan.of(request),
        candidates=list(map(CandidateInfo.model_validate, decision.candidates)) if decision else None,
        similar_request_id=request.similar_id,
        answer_version=answer.version if text else None,
        answer=text,
    )
    return OneRequest(request=info)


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
            waiting=Waiting.read(hold) if hold and hold.needs_person else None,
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
            attachments=[File.read(file) for file in files_of(request.id)],
        )


class Requests(Page):
    items: list[RequestSummary]


def outcome_of_request(plan: Plan) -> Outcome | None:
    request = plan.request
    if request.state == models.Request.State.CANCELLED:
        return "superseded" if request.state_note == SUPERSEDED else "cancelled"
    if request.state in (models.Request.State.ANSWERED, models.Request.State.ACCEPTED):
        # Skipping every step also settles a plan, and an accepted answer can still be overruled.
        stages = list(map(stage_of, plan.pieces))
        if Stage.APPROVED in stages:
            return "approved"
        if Stage.IN_REVIEW in stages or Stage.ESCALATED in stages:
            return None
        return "rejected" if Stage.REJECTED in stages else "cancelled"
    stages = [each.stage for each in plan]
    if request.state == models.Request.State.RUNNING and stages in (
        [Stage.REJECTED],
        [Stage.FAILED],
        [Stage.CANCELLED],
    ):
        return OUTCOMES[stages[0]]
    return None
