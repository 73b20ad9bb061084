"""The MCP tools of plans, briefs and specialists."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from foundation.api.errors import find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Done, JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from foundation.llm.types import Json
from reviews.models import Verdict
from reviews.services import Judgement
from supervision.plans import services, specialists
from supervision.plans.lessons import add_brief_lesson, brief_record, change_brief_lesson
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.plans.recovery import reassign_piece, retry_piece, revise_piece, set_skipped, skip_piece
from supervision.plans.services import keep_earlier_plan
from supervision.plans.similar import use_similar_plan
from supervision.requests.schemas import OneRequest, RequestId, one_request
from supervision.requests.services import ask_for_plan
from supervision.requests.shortcuts import request_of
from workspaces.schemas import Share, WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("plans")

StepId = Annotated[str, Field(description="The step's id, from getRequest.")]


class StepChanges(JsonModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    workspace_id: str | None = None
    specialist_role: Annotated[str | None, Field(description="In the place of a workspace.")] = None
    specialist_context: str | None = None
    specialist_tools: list[str] | None = None
    goal: str | None = None
    context: str | None = None
    inputs: str | None = None
    constraints: str | None = None
    expected_output: str | None = None
    criteria: Annotated[str | None, Field(description="Acceptance criteria, one a line.")] = None
    gets_request: Annotated[bool | None, Field(description="Give it the request word for word.")] = None
    filenames: Annotated[list[str] | None, Field(description="The request's files that it gets.")] = None
    after: Annotated[list[str] | None, Field(description="Ids of the steps whose outputs it needs.")] = None
    items: Annotated[list[str] | None, Field(description="Do it once for each of these.")] = None
    items_from: Annotated[str | None, Field(description="Or for each item in this step's output.")] = None
    review: Annotated[
        Literal["usual", "person", "unattended", "if_needed"] | None,
        Field(description="As its workspace says, stop for a person, go on without one, or let code decide."),
    ] = None
    in_answer: Annotated[
        Literal["auto", "yes", "no"] | None,
        Field(description='"auto": unless a step of the answer builds on it.'),
    ] = None

    def step_fields(self, agent: Agent) -> Json:
        given = self.model_dump(exclude_none=True, exclude={"workspace_id"})
        if self.workspace_id or self.specialist_role:
            given["workspace"] = workspace_of(agent, self.workspace_id) if self.workspace_id else None
        return given


@tools.tool()
def add_step(agent: Agent, request_id: RequestId, step: StepChanges) -> OneRequest:
    """Add a last step to a plan. It needs a goal and a worker, who sees nothing but this brief and the
    outputs of the steps in `after`. In a running plan it starts as soon as it can."""
    request = request_of(agent, request_id)
    services.add_step(request, step.step_fields(agent), by=agent.actor)
    return one_request(request)


@tools.tool(destructive=True)
def edit_step(agent: Agent, step_id: StepId, changes: StepChanges) -> OneRequest:
    """Reword or reassign a step that has not started, or that has failed, which then starts again. `inAnswer`
    alone can be changed at any time."""
    step, fields = _step_of(step_id), changes.step_fields(agent)
    if fields.keys() == {"in_answer"}:
        services.mark_step(step, Step.InAnswer(fields["in_answer"]), by=agent.actor)
    else:
        services.change_step(step, fields, by=agent.actor)
    return one_request(step.request)


@tools.tool(destructive=True)
def remove_step(agent: Agent, step_id: StepId) -> OneRequest:
    """Take a step that has not started out of its plan."""
    step = _step_of(step_id)
    services.remove_step(step, by=agent.actor)
    return one_request(step.request)


@tools.tool()
def reorder_step(agent: Agent, step_id: StepId, number: Annotated[int, Field(ge=1, le=1000)]) -> OneRequest:
    """Give a step another place in the plan and the answer. What it waits for does not change."""
    step = _step_of(step_id)
    services.reorder_step(step, number, by=agent.actor)
    return one_request(step.request)


@tools.tool(destructive=True)
def skip_step(agent: Agent, step_id: StepId, skipped: bool = True) -> OneRequest:
    """Skip a whole step, or bring it back. What waits for it goes on, and the answer names it as missing."""
    step = _step_of(step_id)
    set_skipped(step, skipped, by=agent.actor)
    return one_request(step.request)


@tools.tool()
def approve_plan(
    agent: Agent,
    request_id: RequestId,
    plan_version: Annotated[int | None, Field(description="The one that you read. Do pass it.")] = None,
) -> OneRequest:
    """Start a proposed plan."""
    request = request_of(agent, request_id)
    services.approve_plan(request, by=agent.actor, version=plan_version)
    return one_request(request)


@tools.tool(destructive=True)
def replan(
    agent: Agent,
    request_id: RequestId,
    note: Annotated[str, Field(description="What to do differently.")] = "",
    use_similar: Annotated[bool, Field(description="Copy the plan of its similarRequestId instead.")] = False,
    keep_earlier: Annotated[
        bool, Field(description="Turn the new plan down, and go on with the one that was under way.")
    ] = False,
) -> OneRequest:
    """Ask for a new plan for all that is neither done nor under way. It is proposed before it starts."""
    request = request_of(agent, request_id)
    if keep_earlier:
        keep_earlier_plan(request, by=agent.actor)
    elif use_similar:
        use_similar_plan(request, by=agent.actor)
    else:
        ask_for_plan(request, note, by=agent.actor)
    return one_request(request)


@tools.tool(destructive=True)
def resolve_piece(
    agent: Agent,
    piece_id: Annotated[str, Field(description="The id of one of a step's pieces, from getRequest.")],
    action: Literal["retry", "reassign", "skip", "revise"],
    workspace_id: Annotated[str, Field(description='For "reassign".')] = "",
    note: Annotated[str, Field(description='For "revise".')] = "",
    cause: Literal["worker", "brief"] = "worker",
    this_task_only: bool = False,
) -> OneRequest:
    """Act on one piece and leave the others alone. "revise" also works after its approval, and then reruns
    whatever was built on it."""
    piece = find_row(Piece.objects.all(), piece_id, "piece", "getRequest gives the ids.")
    match action:
        case "retry":
            retry_piece(piece, by=agent.actor)
        case "skip":
            skip_piece(piece, by=agent.actor)
        case "revise":
            judgement = Judgement(
                Verdict.Kind.REVISE, note, cause=Verdict.Cause(cause), this_task_only=this_task_only
            )
            revise_piece(piece, judgement, by=agent.actor)
        case "reassign":
            if not workspace_id:
                raise Refused('"reassign" needs a workspaceId.')
            reassign_piece(piece, workspace_of(agent, workspace_id), by=agent.actor)
    return one_request(piece.step.request)


def _step_of(step_id: str) -> Step:
    return find_row(Step.objects.all(), step_id, "step", "getRequest gives the ids.")


class BriefLessonInfo(Schema):
    id: str
    text: str
    source: str
    status: str
    version: Annotated[str, Field(description="It changes with each rewording.")]


class BriefLessons(Paged):
    lessons: list[BriefLessonInfo]
    briefs_at_fault: Share | None


@tools.tool(read_only=True)
def list_brief_lessons(
    agent: Agent,
    status: Literal["active", "suggested", "retired"] = "active",
    limit: Limit = 25,
    offset: Offset = 0,
) -> BriefLessons:
    """List the built-in supervisor's lessons on writing briefs, and how often its briefs fall short."""
    page, next_offset = page_of(BriefLesson.objects.filter(status=status), offset, limit)
    lessons, record = list(map(BriefLessonInfo.read, page)), brief_record()
    faulted = Share.read(record.faulted) if record else None
    return BriefLessons(lessons=lessons, briefs_at_fault=faulted, next_offset=next_offset)


@tools.tool(destructive=True)
def set_brief_lesson(
    agent: Agent,
    text: str | None = None,
    lesson_id: Annotated[str, Field(description="Without one, a lesson is added.")] = "",
    active: Annotated[bool, Field(description="False retires it.")] = True,
    version: Annotated[str, Field(description="The one that you read. A rewording since is refused.")] = "",
) -> BriefLessonInfo:
    """Add, reword, accept or retire a lesson on writing briefs."""
    if not lesson_id:
        if not active:
            raise Refused("To retire a lesson, give its lessonId.")
        return BriefLessonInfo.read(add_brief_lesson(text or "", by=agent.actor))
    lesson = find_row(BriefLesson.objects.all(), lesson_id, "lesson", "listBriefLessons gives the ids.")

    def check() -> None:
        if version not in ("", lesson.version):
            raise Refused("It has been reworded since you saw it. Read it again first.")

    change_brief_lesson(lesson, by=agent.actor, text=text, is_active=active, check=check)
    return BriefLessonInfo.read(lesson)


@tools.tool()
def keep_specialist(agent: Agent, workspace_id: WorkspaceId) -> Done:
    """Make a temporary specialist an ordinary workspace."""
    specialists.keep_specialist(workspace_of(agent, workspace_id), by=agent.actor)
    return Done()
