"""A request as the supervisor's tools return it."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from agentrq.holds import Hold, Reason, hold_of_plan
from agentrq.mcp.arguments import found
from agentrq.mcp.toolbox import Wire
from supervision.models import Piece, Request
from supervision.plans.progress import Plan, StepProgress, stage_of
from supervision.plans.replacing import replaced_work
from supervision.requests.answers import answer_of
from workspaces.sessions import Agent

ANSWER_CHARACTERS = 200_000

RequestId = Annotated[str, Field(description="The request's id.")]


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
    def of(cls, request: Request) -> "EarlierPlan | None":
        replaced = [ReplacedWork(title=title, state=stage) for title, stage in replaced_work(request)]
        return cls(replaced=replaced) if request.earlier_plan else None


class WaitingInfo(Wire):
    reason: Reason
    message: str


class RequestSummary(Wire):
    id: str
    title: str
    state: Annotated[str, Field(description=f"One of: {', '.join(Request.State.values)}.")]
    state_note: Annotated[str | None, Field(description="Why it waits. A running one with a note is stuck.")]
    waiting: Annotated[WaitingInfo | None, Field(description="Set while it, or a step, waits for a person.")]
    created_at: datetime
    created_by: str
    reference: str | None
    source_url: str | None
    metadata: dict[str, Any] | None

    @classmethod
    def of(cls, request: Request, hold: Hold | None) -> "RequestSummary":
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


class RequestInfo(RequestSummary):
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


def request_of(agent: Agent, request_id: str) -> Request:
    return found(
        Request.objects.visible_to(agent.actor), request_id, "request", "listRequests gives the ids."
    )


def one_request(request: Request) -> OneRequest:
    request.refresh_from_db()
    plan = Plan(request)
    answer = answer_of(plan)
    text = answer.text if answer.parts or request.state == Request.State.ANSWERED else None
    if text and len(text) > ANSWER_CHARACTERS:
        text = f"{text[:ANSWER_CHARACTERS]}\n\n[Cut off here. getTask gives each piece's output whole.]"
    decision = request.decisions.last() if request.state == Request.State.UNROUTED else None
    info = RequestInfo(
        **dict(RequestSummary.of(request, hold_of_plan(plan))),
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
