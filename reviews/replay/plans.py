"""Turns what somebody wants to compare into a replay that is checked but not yet stored."""

from dataclasses import dataclass
from hashlib import sha256

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused, checked_text
from foundation.llm.duties import model_for
from foundation.llm.models import ChatModel, ModelCall
from reviews.models.replays import Replay, Variant
from reviews.replay.sampling import sample
from tasks.models import Output
from workspaces.models import MemoryItem, Workspace

Kind = Variant.Kind
USUAL_TASKS = 30
MOST_TASKS = 200
NO_TASKS = (
    "There is nothing to replay yet. It takes tasks whose output a person approved or edited, "
    "in the workspace's present output shape."
)
NEEDS_STAND_IN = (
    "An outside agent does this workspace's tasks, and AgentRQ cannot rerun it. "
    "Choose a model on which the built-in agent stands in for it."
)


@dataclass(frozen=True)
class Wish:
    """Each of the first four that is given makes one variant."""

    without_memory: bool = False
    lesson: MemoryItem | None = None
    mission: str = ""
    model: ChatModel | None = None
    tasks: int = USUAL_TASKS
    is_judged: bool = True
    stand_in: ChatModel | None = None


@dataclass(frozen=True)
class Plan:
    replay: Replay
    # The baseline is first.
    variants: list[Variant]
    approved: list[Output]


def plan_replay(workspace: Workspace, wish: Wish, *, by: Actor) -> Plan:
    by.require(Role.VIEWER, workspace.id)
    if workspace.archived_at:
        raise Refused("This workspace is archived. Restore it first.")
    if not 1 <= wish.tasks <= MOST_TASKS:
        raise Refused(f"Choose from 1 to {MOST_TASKS} tasks.", field="tasks")
    replay = Replay(
        workspace=workspace,
        mission=workspace.mission,
        shape_kind=workspace.shape_kind,
        shape_spec=workspace.shape_spec,
        is_stand_in=workspace.is_external,
        **by.signature,
    )
    variants = _variants(replay, wish)
    if not (approved := sample(workspace, wish.tasks)):
        raise Refused(NO_TASKS)
    replay.task_count = len(approved)
    replay.judge, replay.why_unjudged = find_judge() if wish.is_judged else (None, "It was not asked for.")
    replay.judge_name = str(replay.judge or "")
    return Plan(replay, variants, approved)


def find_judge() -> tuple[ChatModel | None, str]:
    """The model that can check criteria, or why there is none."""
    model = model_for(ModelCall.Purpose.JUDGING)
    if model is None:
        return None, "There is no model for reviews."
    if model.is_tiny:
        return None, f"“{model}” is too small to review work."
    if model.state != ChatModel.State.READY:
        return None, f"The model for reviews, “{model}”, is not ready."
    return model, ""


def mark_of(model: ChatModel) -> str:
    return sha256(f"{model.id} {model.name} {model.base_url}".encode()).hexdigest()


def _variants(replay: Replay, wish: Wish) -> list[Variant]:
    workspace = replay.workspace
    usual = _baseline_model(workspace, wish)
    variants = [Variant(kind=Kind.BASELINE)]
    if wish.without_memory:
        if not workspace.memory.active().exists():
            raise Refused("This workspace has no memory to leave out.", field="without_memory")
        variants.append(Variant(kind=Kind.NO_MEMORY))
    if wish.lesson:
        variants.append(Variant(kind=Kind.NO_LESSON, lesson=_in_use(workspace, wish.lesson).current))
    if draft := checked_text(wish.mission, "mission", limits.MISSION, required=False):
        if draft == replay.mission.text:
            raise Refused("The draft is the same as the present mission.", field="mission")
        variants.append(Variant(kind=Kind.MISSION, draft_mission=draft))
    if wish.model:
        if wish.model == usual:
            raise Refused(f"The baseline runs on “{usual}” already. Choose another model.", field="model")
        variants.append(Variant(kind=Kind.MODEL, model=_ready(wish.model, "model")))
    if len(variants) == 1:
        raise Refused("Choose at least one variant to compare with the present setup.")
    for position, variant in enumerate(variants):
        model = variant.model = variant.model or usual
        variant.replay, variant.position = replay, position
        variant.model_name, variant.model_mark = str(model), mark_of(model)
    return variants


def _baseline_model(workspace: Workspace, wish: Wish) -> ChatModel:
    if workspace.is_external:
        if wish.stand_in is None:
            raise Refused(NEEDS_STAND_IN, field="stand_in")
        return _ready(wish.stand_in, "stand_in")
    if wish.stand_in:
        raise Refused("Only a workspace with an outside agent takes a stand-in.", field="stand_in")
    if (model := workspace.model_in_use) is None:
        raise Refused("This workspace has no model yet. An admin must choose one first.")
    return _ready(model, None)


def _in_use(workspace: Workspace, lesson: MemoryItem) -> MemoryItem:
    if current := workspace.memory.lessons().active().filter(pk=lesson.pk).first():
        return current
    raise Refused("This is not a lesson that the workspace uses.", field="lesson")


def _ready(model: ChatModel, field: str | None) -> ChatModel:
    if model.state != ChatModel.State.READY:
        raise Refused(f"“{model}” is {model.state}. Start the replay once it is ready.", field=field)
    return model
