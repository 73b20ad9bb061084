from typing import Any

from django import forms

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.documents import DOCUMENT_FORMATS
from foundation.errors import Refused
from foundation.pages.forms import EditForm, long_text
from reviews.models import Verdict
from reviews.verdicts import Judgement
from tasks.attachments import File, checked_files
from tasks.inbox import NewTask
from tasks.models import Priority
from workspaces.models import Workspace


class _ManyFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.Field):
    widget = _ManyFiles({"multiple": True})

    def __init__(self, advice: str = "", label: str | None = None) -> None:
        help_text = (
            f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE // 10**6} MB together."
        )
        advice = advice or f"The built-in agent reads text, code, CSV, images, and a {DOCUMENT_FORMATS} file."
        super().__init__(required=False, label=label, help_text=f"{help_text} {advice}")
        self.widget.attrs["data-most-bytes"] = limits.FILE_BYTES_A_MESSAGE

    def clean(self, value: Any) -> list[File]:
        try:
            return checked_files([(each.name, each.read(), each.content_type) for each in value or ()])
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None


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
    attachments = FilesField()
    field_order = ["workspace", "title", "brief", "criteria", "attachments"]

    def __init__(self, data: Any, actor: Actor, **options: Any) -> None:
        super().__init__(data, **options)
        field: Any = self.fields["workspace"]
        field.queryset = Workspace.objects.visible_to(actor).open()

    def new_task(self) -> NewTask:
        data = self.cleaned_data
        return NewTask(data["brief"], data["title"], data["criteria"], data["priority"], data["attachments"])


class MessageForm(forms.Form):
    message = long_text("Message the worker", limits.MESSAGE, rows=2, required=False)
    attachments = FilesField()


class ReferenceForm(forms.Form):
    attachments = FilesField("A file replaces the one that has its name.", label="Add or replace files")


class VerdictForm(forms.Form):
    output_id = forms.CharField()
    kind = forms.ChoiceField(choices=Verdict.Kind.choices)
    note = forms.CharField(required=False)
    edited_text = forms.CharField(required=False)
    brief_at_fault = forms.BooleanField(required=False)
    wrong_worker = forms.BooleanField(required=False)
    this_task_only = forms.BooleanField(required=False)
    # The page showed a supervisor's verdict, which this one is to replace.
    overrule = forms.BooleanField(required=False)

    def judgement(self) -> Judgement:
        data = self.cleaned_data
        cause = Verdict.Cause.BRIEF if data["brief_at_fault"] else Verdict.Cause.WORKER
        return Judgement(
            kind=Verdict.Kind(data["kind"]),
            note=data["note"],
            edited_text=data["edited_text"],
            cause=Verdict.Cause.WRONG_WORKER if data["wrong_worker"] else cause,
            this_task_only=data["this_task_only"],
        )


class BatchForm(VerdictForm):
    output_id = forms.CharField(required=False)
    kind = forms.ChoiceField(
        choices=Verdict.Kind.choices, error_messages={"required": "Choose Approve or Reject."}
    )

    def judgement(self) -> Judgement:
        """Both buttons send one form, in which the reason and its options belong to Reject."""
        judgement = super().judgement()
        if judgement.kind == Verdict.Kind.REJECT:
            return judgement
        return Judgement(judgement.kind, edited_text=judgement.edited_text)


class WaitLimitForm(EditForm):
    UNITS = {"minutes": 1, "hours": 60, "days": 24 * 60}

    amount = forms.IntegerField(label="Limit", required=False)
    unit = forms.ChoiceField(choices=[(unit, unit) for unit in UNITS])

    def minutes(self) -> int | None:
        if not self.is_valid():
            raise Refused("Give a whole number of minutes, hours or days.")
        amount: int | None = self.cleaned_data["amount"]
        return None if amount is None else amount * self.UNITS[self.cleaned_data["unit"]]

    @classmethod
    def in_units(cls, minutes: int | None) -> tuple[int | None, str]:
        if minutes is None:
            return None, "hours"
        unit = next(unit for unit, size in reversed(cls.UNITS.items()) if minutes % size == 0)
        return minutes // cls.UNITS[unit], unit


class RetryForm(forms.Form):
    # When the latest of the failures that the person saw happened.
    until = forms.DateTimeField()
    workspace = forms.CharField(required=False)
