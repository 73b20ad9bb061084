"""The field with which webhooks, channels and triggers choose workspaces."""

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


def offer_workspaces(form: forms.Form, *names: str) -> None:
    """Fill these fields. A ticked one stays on offer when it closes, so saving changes nothing unseen."""
    for name in names:
        ticked = [each.id for each in form.initial.get(name, ())]
        offered = Q(pk__in=Workspace.objects.lasting()) | Q(pk__in=ticked)
        form.fields[name].queryset = Workspace.objects.filter(offered)  # type: ignore[attr-defined]
