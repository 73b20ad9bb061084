from typing import Any

from django import forms

from agentrq.dashboard.forms.ticks import WorkspaceTicks, offer_workspaces
from foundation import limits
from foundation.pages.forms import EditForm, long_text
from integrations.models import Trigger
from integrations.triggers.managing import TriggerSettings


class TriggerForm(EditForm):
    name = forms.CharField(
        max_length=limits.NAME, help_text="Like bug_found. Workers publish it by this name."
    )
    description = long_text(
        "Description",
        limits.ITEM,
        rows=2,
        required=False,
        help_text="When to publish it, and with what. The workers that may publish it read this.",
    )
    watched = WorkspaceTicks(
        "Fire it for every approved task of", "The payload is the task's title and output."
    )
    publishers = WorkspaceTicks(
        "Workers that may publish it", "A worker's payload is sent only once its task is approved."
    )

    def __init__(self, data: Any, trigger: Trigger | None) -> None:
        super().__init__(data, saved=(lambda: _values_of(trigger)) if trigger else None)
        for name in ("watched", "publishers"):
            offer_workspaces(self, name, self.initial.get(name, []))

    def settings(self) -> TriggerSettings:
        return TriggerSettings(**self.cleaned_data)


class FireForm(forms.Form):
    payload = long_text("Payload", limits.PAYLOAD, rows=3, required=False, help_text="Optional.")


def _values_of(trigger: Trigger) -> dict[str, Any]:
    return {
        "name": trigger.name,
        "description": trigger.description,
        "watched": [each.id for each in trigger.watched.all()],
        "publishers": [each.id for each in trigger.publishers.all()],
    }
