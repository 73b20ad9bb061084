"""How each kind of need is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentrq.dashboard.forms.agents import ElicitationForm
from agentrq.needs import Subject, subjects_of
from tasks.models import Elicitation, Task
from workspaces.models import Need


@dataclass(frozen=True)
class NeedCard:
    need: Need
    subject: Subject

    @property
    def template(self) -> str:
        return "needs/task.html" if isinstance(self.subject, Task) else f"needs/{self.need.kind}.html"

    @property
    def form(self) -> ElicitationForm | None:
        return ElicitationForm(None, self.subject) if isinstance(self.subject, Elicitation) else None


def need_cards(needs: Sequence[Need]) -> list[NeedCard]:
    return [NeedCard(*pair) for pair in subjects_of(needs)]
