from typing import Any

from django import forms
from django.db.models import Q

from foundation import limits
from foundation.pages.forms import long_text
from integrations.models import Trigger
from integrations.triggers.managing import TriggerSettings
from workspaces.models import Workspace


def _workspaces(label: str, help_text: str) -> "forms.ModelMultipleChoiceField[Workspace]":
    return forms.ModelMultipleChoiceField(
        Workspace.objects.none(),
        label=label,
        help_text=help_text,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class TriggerForm(forms.Form):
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
    watched = _workspaces("Fire it for every approved task of", "The payload is the task's title and output.")
    publishers = _workspaces(
        "Workers that may publish it", "A worker's payload is sent only once its task is approved."
    )

    def __init__(self, data: Any, trigger: Trigger | None) -> None:
        super().__init__(
            data, initial={"name": trigger.name, "description": trigger.description} if trigger else {}
        )
        for name in ("watched", "publishers"):
            chosen = self.initial[name] = (
                [each.id for each in getattr(trigger, name).all()] if trigger else []
            )
            offered = Q(pk__in=Workspace.objects.lasting()) | Q(pk__in=chosen)
            self.fields[name].queryset = Workspace.objects.filter(offered)  # type: ignore[attr-defined]

    def settings(self) -> TriggerSettings:
        return TriggerSettings(**self.cleaned_data)


class FireForm(forms.Form):
    payload = long_text("Payload", limits.PAYLOAD, rows=3, required=False, help_text="Optional.")
