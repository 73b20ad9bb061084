"""Cards that teach a lesson, and retire one."""

from typing import Annotated, Self

from django.db import transaction
from pydantic import Field

from foundation.accounts.actors import COMMAND_LINE, Actor, Role
from foundation.errors import Refused
from foundation.llm.similarity.words import content_words
from foundation.text import one_line, sameness_key
from reviews.notes.stated import stated_in
from supervision.cards.change import Change, Detail
from supervision.cards.services import draft
from supervision.talk.facts.names import worker_named
from supervision.talk.tools import Asker, Draft, card_tool
from tasks.privacy.masked_memory import masked_wording
from workspaces.memory import services
from workspaces.memory.checks import Check
from workspaces.memory.models import Conflict, MemoryItem, MemoryVersion
from workspaces.models import Workspace

LESSONS_NAMED = 6
_NO_SITUATION = content_words("always never ever every all any time task from now on in future")


class Teach(Change):
    kind = "teach"
    result_label = "See the lesson"
    outdated = "The worker's lessons have changed, and this one would now affect others than the card shows."

    lesson: str
    when: str = ""
    has_check: bool = True
    # What its words state: a check, and a situation unless `when` gives one.
    check: Check | None = None
    situation: str = ""
    # The ids of the versions of the lessons that it would join, replace, and stand against.
    joins: tuple[int, ...] = ()
    replaces: tuple[int, ...] = ()
    opposes: tuple[int, ...] = ()

    @property
    def editable(self) -> tuple[str, ...]:
        return ("lesson", "when", "has_check")

    def role(self, workspace: Workspace | None) -> Role:
        return Role.ADMIN if workspace and workspace.lessons_need_approval else Role.REVIEWER

    def checked(self, by: Actor) -> Self:
        workspace, given = self.open_workspace(), services.checked_lesson(self.lesson, self.when)
        # What is read from the words is a check on prose, which code cannot be held to.
        check, situation = (None if given.paths else stated_in(given.text)) or (None, "")
        check, situation = check if self.has_check else None, given.when or situation
        known = workspace.memory.lessons().active().values_list("current__text", "current__when")
        words, situations = sameness_key(given.text), {sameness_key(situation), sameness_key(given.when)}
        if any(sameness_key(text) == words and sameness_key(when) in situations for text, when in known):
            raise Refused(f"{workspace} has this lesson already.", field="lesson")
        tidied = self.having(lesson=given.text, when=given.when, check=check, situation=situation)
        return tidied.having(**tidied._effects(workspace))

    def _effects(self, workspace: Workspace) -> dict[str, list[int]]:
        """Find what teaching it does to other lessons, by teaching it and rolling that back."""
        if self.check is None:
            return {"joins": [], "replaces": [], "opposes": []}
        with transaction.atomic():
            in_use = dict(workspace.memory.lessons().active().checked().values_list("id", "current"))
            item = self._teach(workspace, COMMAND_LINE)
            states = dict(item.conflicts.filter(older__in=in_use).values_list("older", "state"))
            transaction.set_rollback(True)

        def versions(state: Conflict.State) -> list[int]:
            return sorted(in_use[older] for older in states if states[older] == state)

        return {
            "joins": [in_use[item.id]] if item.id in in_use else [],
            "replaces": versions(Conflict.State.REPLACED),
            "opposes": versions(Conflict.State.OPEN),
        }

    def title(self, worker: str) -> str:
        return f"Teach {worker} a lesson"

    def summary(self, worker: str) -> str:
        return f"Teach {worker} the lesson “{one_line(self.lesson, 200)}”"

    def details(self) -> list[Detail]:
        return [
            Detail("Lesson", self.lesson),
            Detail("For", self.situation or "Every task"),
            *([Detail("Check before review", str(self.check))] if self.check else []),
            *_lessons("Counts as a repeat of", self.joins),
            *_lessons("Replaces", self.replaces),
            *_lessons("Conflicts with, which stays", self.opposes),
        ]

    def apply(self, by: Actor) -> str:
        return self._teach(self.open_workspace(), by).get_absolute_url()

    def _teach(self, workspace: Workspace, by: Actor) -> MemoryItem:
        return services.teach(workspace, self.lesson, when=self.situation, check=self.check, by=by)


class Retire(Change):
    kind = "retire"
    result_label = "See the lesson"
    outdated = "The lesson has been reworded since the card was made."
    has_words = False

    item_id: str
    version_id: int = 0

    @property
    def source_ids(self) -> tuple[str, ...]:
        return (self.item_id,)

    def role(self, workspace: Workspace | None) -> Role:
        return Role.REVIEWER

    def checked(self, by: Actor) -> Self:
        if not (item := self._item()).is_active:
            raise Refused("The lesson is no longer in use.")
        return self.having(version_id=item.current_id)

    def title(self, worker: str) -> str:
        return f"Retire a lesson of {worker}"

    def summary(self, worker: str) -> str:
        return f"Retire the lesson “{_for_the_model(self._item())}” of {worker}"

    def details(self) -> list[Detail]:
        return _lessons("Lesson", (self.version_id,))

    def apply(self, by: Actor) -> str:
        item = self._item()
        services.set_active(item, False, by=by)
        return item.get_absolute_url()

    def _item(self) -> MemoryItem:
        return self.open_workspace().memory.get(pk=self.item_id)


@card_tool
def teach_lesson(
    asker: Asker,
    worker: str,
    lesson: Annotated[str, Field(description="One short rule, as an order, in the person's own words.")],
    when: Annotated[str, Field(description="The only situation that it is for, if they named one.")] = "",
) -> Draft:
    """Tell a worker how to do its work from now on, as in "tell Support never to promise dates"."""
    # A small model fills it with "*" or "always", which would keep the lesson from most tasks.
    is_theirs = content_words(when) & content_words(asker.request.text) - _NO_SITUATION
    workspace = worker_named(asker.actor, worker)
    return draft(asker, Teach(workspace_id=workspace.id, lesson=lesson, when=when if is_theirs else ""))


@card_tool
def retire_lesson(
    asker: Asker, worker: str, lesson: Annotated[str, Field(description="Its id, or some of its words.")]
) -> Draft:
    """Have a worker forget one of its lessons."""
    workspace = worker_named(asker.actor, worker)
    return draft(asker, Retire(workspace_id=workspace.id, item_id=_lesson_meant(workspace, lesson).id))


def _lesson_meant(workspace: Workspace, said: str) -> MemoryItem:
    """Find the one lesson with this id, text or words. Otherwise the refusal lists the nearest."""
    in_use = workspace.memory.lessons().active().select_related("current").defer("current__embedding")
    if not (lessons := list(in_use.order_by("-created_at"))):
        raise Refused(f"{workspace} has no lessons in use.")
    key, words = sameness_key(said), content_words(said)
    shared = {each.id: len(words & content_words(each.current.text)) for each in lessons}
    found = [each for each in lessons if each.id == said.strip() or sameness_key(each.current.text) == key]
    found = found or [each for each in lessons if words and shared[each.id] == len(words)]
    if len(found) == 1:
        return found[0]
    nearest = sorted(lessons, key=lambda each: -shared[each.id])[:LESSONS_NAMED]
    listed = "".join(f"\n{each.id}: {_for_the_model(each)}" for each in nearest)
    raise Refused(
        f"{'Several lessons have' if found else 'No lesson has'} those words.\nThe nearest:{listed}"
    )


def _for_the_model(lesson: MemoryItem) -> str:
    return one_line(masked_wording(lesson) or lesson.current.text, 120)


def _lessons(label: str, version_ids: tuple[int, ...]) -> list[Detail]:
    """Show lessons from their own rows, so that a card keeps nothing of one that is erased."""
    versions = MemoryVersion.objects.filter(pk__in=version_ids).defer("embedding").order_by("pk")
    return [Detail(label, each.as_told, MemoryItem(pk=each.item_id).get_absolute_url()) for each in versions]
