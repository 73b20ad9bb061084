"""Cards that make a worker, change its mission, and pause or resume it."""

from typing import Annotated, Self

from django.urls import reverse
from pydantic import Field

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.differences import differences
from foundation.errors import Refused, checked_text
from foundation.text import one_line, tidy
from supervision.cards.change import Change, Detail
from supervision.cards.services import draft
from supervision.talk.facts.names import worker_named
from supervision.talk.tools import Asker, Draft, card_tool
from workspaces import services
from workspaces.models import Mission, Workspace


class NewWorker(Change):
    kind = "new_worker"
    result_label = "See the worker"

    name: str
    mission: str

    @property
    def editable(self) -> tuple[str, ...]:
        return ("name", "mission")

    def checked(self, by: Actor) -> Self:
        name = " ".join(checked_text(self.name, "name", limits.NAME).split())
        if Workspace.objects.visible_to(by).active().filter(name__iexact=name).exists():
            raise Refused(f"The name “{name}” is taken.", field="name")
        return self.having(name=name, mission=checked_text(self.mission, "mission", limits.MISSION))

    def title(self, worker: str) -> str:
        return f"Make the worker “{self.name}”"

    def details(self) -> list[Detail]:
        return [Detail("Mission", self.mission)]

    def apply(self, by: Actor) -> str:
        return services.create_workspace(self.name, mission=self.mission, by=by).get_absolute_url()


class NewMission(Change):
    kind = "mission"
    result_label = "See the mission"
    outdated = "The mission has changed since the card was made."

    mission: str
    based_on: int = 0

    @property
    def editable(self) -> tuple[str, ...]:
        return ("mission",)

    def checked(self, by: Actor) -> Self:
        current, text = self.open_workspace().mission, checked_text(self.mission, "mission", limits.MISSION)
        if text == current.text:
            raise Refused("The mission says this already.", field="mission")
        return self.having(mission=text, based_on=current.version)

    def title(self, worker: str) -> str:
        return f"Change the mission of {worker}"

    def summary(self, worker: str) -> str:
        spans = differences(self._before(), self.mission)
        removed, added = (
            one_line(" … ".join(span.text for span in spans if span.change == change), 150)
            for change in ("removed", "added")
        )
        parts = [f"{verb} “{words}”" for verb, words in (("removing", removed), ("adding", added)) if words]
        return f"{self.title(worker)}, {' and '.join(parts) or 'in its spacing'}"

    def details(self) -> list[Detail]:
        return [Detail("Mission", self.mission, before=self._before())]

    def apply(self, by: Actor) -> str:
        reason = "An instruction to the supervisor"
        services.revise_mission(self.open_workspace(), self.mission, by=by, reason=reason)
        return reverse("mission", args=[self.workspace_id])

    def _before(self) -> str:
        return Mission.objects.get(workspace=self.workspace_id, version=self.based_on).text


class Pause(Change):
    kind = "pause"
    result_label = "See the worker"
    has_words = False

    is_paused: bool

    def checked(self, by: Actor) -> Self:
        if (workspace := self.open_workspace()).is_paused == self.is_paused:
            raise Refused(f"{workspace} is {'paused already' if self.is_paused else 'not paused'}.")
        return self

    def title(self, worker: str) -> str:
        return f"{'Pause' if self.is_paused else 'Resume'} {worker}"

    def details(self) -> list[Detail]:
        paused = "Those that are running finish, and no others start."
        return [Detail("Its tasks", paused if self.is_paused else "Those that are queued can start.")]

    def apply(self, by: Actor) -> str:
        workspace = self.open_workspace()
        services.set_paused(workspace, self.is_paused, by=by)
        return workspace.get_absolute_url()


@card_tool
def make_worker(
    asker: Asker,
    name: Annotated[str, Field(description="One to three words.")],
    mission: Annotated[str, Field(description="The work that it takes, in a few sentences, as orders.")],
) -> Draft:
    """Add a worker to the team, as in "make a worker for invoices"."""
    return draft(asker, NewWorker(name=name, mission=mission))


@card_tool
def change_mission(
    asker: Asker,
    worker: str,
    text: Annotated[str, Field(description="The new words. They are added at the end, unless they replace.")],
    replaces: Annotated[str, Field(description="The exact passage to replace, or * for all of it.")] = "",
) -> Draft:
    """Change which work a worker is for, as in "Support should also handle refunds"."""
    workspace = worker_named(asker.actor, worker)
    current, text, replaces = workspace.mission.text, tidy(text), tidy(replaces)
    if replaces in ("", "*"):
        mission = text if replaces else f"{current}\n\n{text}"
    elif (count := current.count(replaces)) == 1:
        mission = current.replace(replaces, text)
    else:
        raise Refused(f"The mission has that passage {count} times, not once.\nIt reads: {current[:1000]}")
    return draft(asker, NewMission(workspace_id=workspace.id, mission=mission))


@card_tool
def pause_worker(asker: Asker, worker: str, resume: bool = False) -> Draft:
    """Pause a worker, or resume one."""
    return draft(asker, Pause(workspace_id=worker_named(asker.actor, worker).id, is_paused=not resume))
