"""The field with which webhooks, channels and triggers choose workspaces."""

from collections.abc import Collection

from django import forms
from django.db.models import Q

from supervision.merges import name_with_heir
from workspaces.models import Workspace


class WorkspaceTicks(forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(
            Workspace.objects.none(),
            label=label,
            help_text=help_text,
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def label_from_instance(self, workspace: Workspace) -> str:
        return name_with_heir(workspace)


def offer_workspaces(form: forms.Form, name: str, ticked: Collection[str]) -> None:
    """One that is ticked stays on offer when it closes, so that saving the form changes nothing unseen."""
    form.initial = {**form.initial, name: ticked}
    offered = Q(pk__in=Workspace.objects.lasting()) | Q(pk__in=ticked)
    form.fields[name].queryset = Workspace.objects.filter(offered)  # type: ignore[attr-defined]
