from typing import Any

from django import forms

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.pages.forms import long_text
from reviews.models import Verdict
from reviews.verdicts import Judgement
from tasks.models import Priority
from workspaces.models import Workspace


class PriorityForm(forms.Form):
    priority = forms.TypedChoiceField(
        choices=Priority.choices[::-1],
        coerce=int,
        initial=Priority.NORMAL,
        required=False,
    )

    def clean_priority(self) -> Priority:
        return Priority(self.cleaned_data["priority"] or Priority.NORMAL)


class TaskForm(PriorityForm):
    workspace = forms.ModelChoiceField(Workspace.objects.none(), empty_label=None)
    title = forms.CharField(
        required=False, max_length=limits.TITLE, help_text="Optional: the start of the brief will do."
    )
    brief = long_text(
        "Brief", limits.BRIEF, rows=10, help_text="What to do, with everything needed to do it."
    )
    criteria = long_text(
        "Acceptance criteria", limits.CRITERIA, rows=3, required=False, help_text="Optional; one a line."
    )
    field_order = ["workspace", "title", "brief", "criteria"]

    def __init__(self, data: Any, actor: Actor, **options: Any) -> None:
        super().__init__(data, **options)
        field: Any = self.fields["workspace"]
        field.queryset = Workspace.objects.visible_to(actor).active()


class MessageForm(forms.Form):
    message = long_text("Message the worker", limits.MESSAGE, rows=2)


class VerdictForm(forms.Form):
    output_id = forms.CharField()
    kind = forms.ChoiceField(choices=Verdict.Kind.choices)
    note = forms.CharField(required=False)
    edited_text = forms.CharField(required=False)
    brief_at_fault = forms.BooleanField(required=False)
    this_task_only = forms.BooleanField(required=False)

    def judgement(self) -> Judgement:
        data = self.cleaned_data
        return Judgement(
            kind=Verdict.Kind(data["kind"]),
            note=data["note"],
            edited_text=data["edited_text"],
            cause=Verdict.Cause.BRIEF if data["brief_at_fault"] else Verdict.Cause.WORKER,
            this_task_only=data["this_task_only"],
        )
