"""The forms of a task and its messages."""

from typing import Any

from django import forms

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.files.kinds import DOCUMENT_FORMATS
from foundation.pages.forms import long_text
from tasks.files.services import File, checked_files
from tasks.models import Priority
from tasks.services import NewTask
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


class RetryForm(forms.Form):
    # When the latest of the failures that the person saw happened.
    until = forms.DateTimeField()
    workspace = forms.CharField(required=False)
