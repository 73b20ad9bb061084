"""What the supervisor keeps between requests: saved plans, lessons on briefs, and specialists."""

from typing import Annotated, Literal

from pydantic import Field

from agentrq.api.paging import Limit, Offset, Paged, page_of
from agentrq.mcp.arguments import Upload, WorkspaceId, files_of, found, workspace_of
from agentrq.mcp.common import Share
from agentrq.mcp.supervisor.needs import Done
from agentrq.mcp.supervisor.request_info import OneRequest, RequestId, one_request, request_of
from agentrq.mcp.toolbox import Toolbox, Wire
from foundation.errors import Refused
from foundation.versions import version_of
from supervision.models import BriefLesson, SavedPlan
from supervision.plans import brief_lessons, saved, specialists
from workspaces.sessions import Agent

tools = Toolbox("plans")


class SavedPlanInfo(Wire):
    id: str
    name: str
    text_inputs: list[str]
    file_inputs: list[str]
    step_titles: list[str]

    @classmethod
    def of(cls, plan: SavedPlan) -> "SavedPlanInfo":
        titles = [row["title"] for row in plan.steps]
        return cls(
            id=plan.id,
            name=plan.name,
            text_inputs=plan.text_inputs,
            file_inputs=plan.file_inputs,
            step_titles=titles,
        )


class SavedPlans(Paged):
    plans: list[SavedPlanInfo]


class BriefLessonInfo(Wire):
    id: str
    text: str
    source: str
    status: str
    version: Annotated[str, Field(description="It changes with each rewording.")]

    @classmethod
    def of(cls, lesson: BriefLesson) -> "BriefLessonInfo":
        version = version_of({"lesson": lesson.text})
        return cls(
            id=lesson.id, text=lesson.text, source=lesson.source, status=lesson.status, version=version
        )


class BriefLessons(Paged):
    lessons: list[BriefLessonInfo]
    briefs_at_fault: Share | None


@tools.tool(destructive=True)
def save_plan(
    agent: Agent,
    request_id: RequestId,
    name: Annotated[str, Field(description="A plan of yours with this name is replaced.")],
    inputs: Annotated[
        dict[str, str] | None, Field(description="Each text input's name, and its words in this run.")
    ] = None,
    files: Annotated[
        dict[str, str] | None, Field(description="Each file's name, and its input's name.")
    ] = None,
    keeps_items: Annotated[bool, Field(description="Its lists of items are the same each time.")] = False,
    keeps_request: Annotated[bool, Field(description="The request's text is the same each time.")] = False,
    passages: Annotated[
        dict[str, bool] | None,
        Field(description="For each passage that a refusal named, whether it starts with an input."),
    ] = None,
) -> SavedPlanInfo:
    """Keep an approved plan under a name, with blanks for what differs from run to run."""
    declared = saved.Inputs(inputs or {}, files or {}, keeps_items, keeps_request, passages or {})
    return SavedPlanInfo.of(saved.save_plan(request_of(agent, request_id), name, declared, by=agent.actor))


@tools.tool(read_only=True)
def list_saved_plans(agent: Agent, limit: Limit = 25, offset: Offset = 0) -> SavedPlans:
    """List the saved plans, with the inputs that each takes."""
    page, next_offset = page_of(SavedPlan.objects.all(), offset, limit)
    return SavedPlans(plans=list(map(SavedPlanInfo.of, page)), next_offset=next_offset)


@tools.tool()
def run_saved_plan(
    agent: Agent,
    plan_id: str,
    inputs: Annotated[dict[str, str] | None, Field(description="A value for each of its textInputs.")] = None,
    file_inputs: Annotated[
        dict[str, Upload] | None, Field(description="A file for each of its fileInputs.")
    ] = None,
    as_draft: Annotated[bool, Field(description="Propose it instead of starting it.")] = False,
) -> OneRequest:
    """Start a request from a saved plan, with no planning call."""
    uploads = dict(zip(file_inputs or {}, files_of([*(file_inputs or {}).values()]), strict=True))
    return one_request(
        saved.run_saved_plan(_plan_of(plan_id), inputs or {}, uploads, by=agent.actor, is_draft=as_draft)
    )


@tools.tool(destructive=True)
def delete_saved_plan(agent: Agent, plan_id: str) -> Done:
    """Delete a saved plan. Requests that were made from it stay."""
    saved.delete_saved_plan(_plan_of(plan_id), by=agent.actor)
    return Done()


@tools.tool(read_only=True)
def list_brief_lessons(
    agent: Agent,
    status: Literal["active", "suggested", "retired"] = "active",
    limit: Limit = 25,
    offset: Offset = 0,
) -> BriefLessons:
    """List the built-in supervisor's lessons on writing briefs, and how often its briefs fall short."""
    page, next_offset = page_of(BriefLesson.objects.filter(status=status), offset, limit)
    record = brief_lessons.brief_record()
    return BriefLessons(
        lessons=list(map(BriefLessonInfo.of, page)),
        briefs_at_fault=Share.of(record.faulted if record else None),
        next_offset=next_offset,
    )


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
        return BriefLessonInfo.of(brief_lessons.add_brief_lesson(text or "", by=agent.actor))
    lesson = found(BriefLesson.objects.all(), lesson_id, "lesson", "listBriefLessons gives the ids.")

    def check() -> None:
        if version not in ("", BriefLessonInfo.of(lesson).version):
            raise Refused("It has been reworded since you saw it. Read it again first.")

    brief_lessons.change_brief_lesson(lesson, by=agent.actor, text=text, is_active=active, check=check)
    return BriefLessonInfo.of(lesson)


@tools.tool()
def keep_specialist(agent: Agent, workspace_id: WorkspaceId) -> Done:
    """Make a temporary specialist an ordinary workspace."""
    specialists.keep_specialist(workspace_of(agent, workspace_id), by=agent.actor)
    return Done()


def _plan_of(plan_id: str) -> SavedPlan:
    return found(SavedPlan.objects.all(), plan_id, "plan", "listSavedPlans gives the ids.")
