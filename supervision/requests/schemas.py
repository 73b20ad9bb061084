"""Requests as MCP and REST take and return them."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from foundation.addresses import public_url
from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, JsonModel, Link, Schema, Version
from foundation.llm.types import Json
from supervision.cards.schemas import Card
from supervision.plans.progress import Plan, Stage, StepProgress, stage_of
from supervision.plans.services import replaced_work
from supervision.plans.stops import stopping_ids
from supervision.requests import models
from supervision.requests.acceptance import Finding, finding_of
from supervision.requests.answers import answer_of
from supervision.requests.holds import Hold, hold_of_plan
from supervision.requests.queries import files_of
from supervision.talk.models import Reply
from supervision.talk.queries import reply_for
from tasks.schemas import OUTCOMES, File, Outcome, Output, Submission, Waiting
from tasks.states import SUPERSEDED
from workspaces.schemas import WorkspaceName
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent

ANSWER_CHARACTERS = 200_000

RequestId = Annotated[str, Field(description="The request's id.")]
MayAsk = Annotated[
    bool, Field(description='Let the supervisor ask one question first, in the state "asking".')
]
State = models.Request.State
_CARDS = "The changes that it asked for. Each happens only once a person confirms it, at its url."
_STATES = ", ".join(State.values)
RequestOutcome = Literal[Outcome, "replied"]
_Outcome = Annotated[
    RequestOutcome | None,
    Field(description='"approved" once answered with approved work. With one step, how its task ended.'),
]
About = Annotated[
    Literal["auto", "work", "team"] | None,
    Field(
        description='"team" asks the supervisor itself. Send others\' words as "work". That is the default, '
        'but a model\'s text with no reference, source or metadata is "auto".'
    ),
]


class NewRequest(Submission):
    planning: Annotated[Literal["auto", "always", "never"], Field(description="Force or forbid a plan.")] = (
        "auto"
    )
    token_limit: Annotated[int | None, Field(description="The most that it may spend, in tokens.")] = None
    dollar_limit: Annotated[float | None, Field(description="The same in US dollars.")] = None
    about: About = None
    may_ask: MayAsk = False


class QuestionAnswer(Input):
    answer: Annotated[str, Field(description="One of the choices, or your own words.")]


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
    worker: Annotated[str | None, Field(description="That workspace's name, or a specialist's role.")]
    after: Annotated[list[str], Field(description="The ids of the steps that it builds on.")]
    task_ids: Annotated[list[str], Field(description="Once it has started: one, or one for each item.")]
    is_deliverable: Annotated[bool, Field(description="Its output is part of the answer.")]
    stops_for_person: bool
    is_unreviewed: Annotated[bool, Field(description='It is "approved" only in that it passed unreviewed.')]

    @classmethod
    def of_all(cls, plan: Plan, more: Callable[[StepProgress], Json] = lambda each: {}) -> list[Self]:
        deliverable, stopping = plan.deliverable, stopping_ids(plan)
        return [
            cls.read(
                each.step,
                state=each.stage,
                worker=each.step.workspace.name if each.step.workspace else each.step.specialist_role or None,
                task_ids=[piece.task_id for piece in each.pieces],
                is_deliverable=each in deliverable,
                stops_for_person=each.step.id in stopping,
                is_unreviewed=each.is_unreviewed,
                **more(each),
            )
            for each in plan
        ]


class Question(JsonModel):
    text: str
    choices: list[str]
    answer: Annotated[str | None, Field(description="Null until it is answered.")]
    best_guess: Annotated[str | None, Field(description="What is assumed, if the last choice was taken.")]

    @classmethod
    def of(cls, request: models.Request) -> Self | None:
        if not request.question:
            return None
        answer, guess = request.chosen or None, request.best_guess or None
        return cls(text=request.question, choices=request.offered_choices, answer=answer, best_guess=guess)


_Question = Annotated[Question | None, Field(description="The supervisor's one question, if it has asked.")]


class RequestRow(Schema):
    id: str
    title: str
    state: Annotated[str, Field(description=f"One of: {_STATES}.")]
    state_note: Annotated[str | None, Field(description="Why it waits. A running one with a note is stuck.")]
    waiting: Annotated[Waiting | None, Field(description="Set while it, or a step, waits for a person.")]
    created_at: datetime
    created_by: Annotated[str, From("by_name")]
    reference: str | None
    source_url: str | None
    metadata: dict[str, Any] | None
    follows_request_id: Annotated[str | None, Field(description="The request that it is a follow-up of.")]
    follows_task_id: Annotated[str | None, Field(description="Or the task.")]
    thread_id: Annotated[str | None, Field(description="Of a follow-up: the id of its thread's first turn.")]
    left_out: Annotated[str | None, Field(description="What its worker did not get of the earlier turns.")]

    @classmethod
    def of(cls, request: models.Request, hold: Hold | None, **given: Any) -> Self:
        return cls.read(request, waiting=_waiting(hold), metadata=request.metadata or None, **given)


class RequestSummary(RequestRow):
    url: Link
    metadata: dict[str, Any]

    @classmethod
    def linked(cls, call: Call, request: models.Request, hold: Hold | None, **given: Any) -> Self:
        url = public_url(call.build_absolute_uri("/"), request.get_absolute_url())
        return cls.read(request, waiting=_waiting(hold), url=url, **given)


class Requests(Page):
    items: list[RequestSummary]


class JoinedAnswer(Schema):
    version: str
    text: Annotated[str, Field(description="The deliverable and what is missing, or the supervisor's reply.")]
    missing: Annotated[list[str], Field(description="Each step that has no approved output, and why.")]
    files: list[File]
    is_unreviewed: Annotated[bool, Field(description="Some of it passed without a verdict.")]


class Request(RequestSummary):
    outcome: _Outcome
    question: _Question
    output: Annotated[Output | None, Field(description="With one task, that task's output, approved or not.")]
    answer: Annotated[JoinedAnswer | None, Field(description="Null until part of it is approved.")]
    plan_version: int
    steps: list[Step]
    replaces: Annotated[
        list[str], Field(description="The titles of the work that approving a new plan would end.")
    ]
    brief: Annotated[str, From("text")]
    attachments: list[File]
    cards: Annotated[list[Card], Field(description=_CARDS)]


def whole_request(call: Call, request: models.Request) -> Request:
    """Describe a request for REST, where a submit-only token may be the reader."""
    plan = Plan(request)
    answer, outcome = answer_of(plan), _outcome_of(plan)
    reply = reply_for(request, call.actor)
    output = plan.pieces[0].task.output if len(plan) == len(plan.pieces) == 1 else None
    return Request.linked(
        call,
        request,
        hold_of_plan(plan),
        outcome=outcome,
        question=Question.of(request),
        output=Output.of(output) if output else None,
        answer=_as_answer(reply, call)
        if reply
        else answer
        if answer.parts or outcome == "approved"
        else None,
        steps=Step.of_all(plan),
        replaces=[title for title, _ in replaced_work(request)],
        attachments=list(files_of(request.id)),
        cards=Card.all_of(request, call.actor, call.build_absolute_uri("/")),
    )


def _as_answer(reply: Reply, call: Call) -> JoinedAnswer:
    text = reply.text_with_drafts_at(call.build_absolute_uri("/"))
    return JoinedAnswer(version="", text=text, missing=[], files=[], is_unreviewed=False)


class PieceInfo(Schema):
    id: str
    task_id: str
    workspace_id: Annotated[str, From("task.workspace_id")]
    state: str
    item: str | None
    is_unreviewed: bool | None


class StepInfo(Step):
    task_id: Annotated[str | None, Field(description="Once it has started, unless it fans out.")]
    pieces: list[PieceInfo]
    rationale: str
    confidence: float | None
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
    in_answer: str
    specialist_role: str
    specialist_context: str
    specialist_tools: list[str]
    problem: str


class CandidateInfo(JsonModel):
    workspace_id: str
    confidence: float


class ReplacedWork(JsonModel):
    title: str
    state: str


class EarlierPlan(JsonModel):
    replaced: Annotated[list[ReplacedWork], Field(description="What approving the new plan would end.")]


class ConcernedPiece(Schema):
    piece_id: Annotated[str, From("piece.id")]
    title: str
    is_at_fault: Annotated[bool, Field(description="Its worker learns from the note.")]
    then_redone: list[str]


class SendBackInfo(JsonModel):
    note: str
    pieces: Annotated[
        list[ConcernedPiece] | None, Field(description="Null until found. Empty if it needs more steps.")
    ]
    is_guess: Annotated[bool, Field(description="No model could be asked.")]

    @classmethod
    def of(cls, finding: Finding) -> Self:
        pieces = list(map(ConcernedPiece.read, finding.concerned)) if finding.is_ready else None
        return cls(note=finding.send_back.note, pieces=pieces, is_guess=finding.send_back.is_guess)


class RequestInfo(RequestRow):
    outcome: _Outcome
    question: _Question
    text: str
    filenames: list[str]
    plan_version: int
    steps: list[StepInfo]
    earlier_plan: Annotated[
        EarlierPlan | None,
        Field(description="While a new plan is made or proposed. replan with keepEarlier goes back to it."),
    ]
    candidates: Annotated[list[CandidateInfo] | None, Field(description="While it is unrouted.")]
    similar_request_id: Annotated[str | None, From("similar_id")]
    cards: Annotated[list[Card] | None, Field(description=_CARDS)]
    answer_version: str | None
    answer: Annotated[str | None, Field(description="The approved deliverable so far, and what is missing.")]
    answer_files: list[File] | None
    send_back: Annotated[SendBackInfo | None, Field(description="A note that waits to be confirmed.")]


class OneRequest(JsonModel):
    request: RequestInfo


def one_request(request: models.Request, reader: Agent | None = None) -> OneRequest:
    """Describe a request as it is now for a supervising agent, with its briefs and the router's reasons.

    A reply and its cards are given only to a `reader` who may read them.
    """
    request.refresh_from_db()
    plan = Plan(request)
    answer = answer_of(plan)
    text = answer.text if answer.parts or request.state == State.ANSWERED else None
    if text and len(text) > ANSWER_CHARACTERS:
        text = f"{text[:ANSWER_CHARACTERS]}\n\n[Cut off here. getTask gives each piece's output whole.]"
    reply = reply_for(request, reader.actor) if reader else None
    origin = reader.origin if reader else ""
    cards = Card.all_of(request, reader.actor, origin) if reader else []
    decision = request.decisions.last() if request.state == State.UNROUTED else None
    replaced = [ReplacedWork(title=title, state=stage) for title, stage in replaced_work(request)]
    info = RequestInfo.of(
        request,
        hold_of_plan(plan),
        outcome=_outcome_of(plan),
        question=Question.of(request),
        filenames=[file.filename for file in files_of(request.id)],
        steps=StepInfo.of_all(plan, _pieces_of),
        earlier_plan=EarlierPlan(replaced=replaced) if request.earlier_plan else None,
        candidates=decision.candidates if decision else None,
        cards=cards or None,
        answer_version=answer.version if text else None,
        answer=reply.text_with_drafts_at(origin) if reply else text,
        answer_files=list(map(File.read, answer.files)) or None,
        send_back=SendBackInfo.of(finding) if (finding := finding_of(plan)) else None,
    )
    return OneRequest(request=info)


def _waiting(hold: Hold | None) -> Hold | None:
    return hold if hold and hold.needs_person else None


def _pieces_of(progress: StepProgress) -> Json:
    pieces = [
        PieceInfo.read(piece, state=stage_of(piece), is_unreviewed=piece.task.is_unreviewed or None)
        for piece in progress.pieces
    ]
    task_id = pieces[0].task_id if pieces and not progress.step.fans_out else None
    return {"pieces": pieces, "task_id": task_id}


def _outcome_of(plan: Plan) -> RequestOutcome | None:
    request = plan.request
    if request.state == State.REPLIED:
        return "replied"
    if request.state == State.CANCELLED:
        return "superseded" if request.state_note == SUPERSEDED else "cancelled"
    if plan.has_unseen_answer:
        return None
    if request.state in (State.ANSWERED, State.ACCEPTED):
        # Skipping every step also settles a plan, and an accepted answer can still be overruled.
        stages = list(map(stage_of, plan.answer_pieces))
        if Stage.APPROVED in stages:
            return "approved"
        if Stage.IN_REVIEW in stages or Stage.ESCALATED in stages:
            return None
        return "rejected" if Stage.REJECTED in stages else "cancelled"
    if request.state == State.RUNNING and len(plan) == 1:
        (stage,) = (each.stage for each in plan)
        return OUTCOMES[stage] if stage in (Stage.REJECTED, Stage.FAILED, Stage.CANCELLED) else None
    return None
