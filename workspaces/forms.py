"""The forms of a workspace's mission, settings and memory."""

from typing import Any

from django import forms

from foundation import limits
from foundation.pages.forms import EditForm, long_text
from workspaces.memory.services import EXAMPLE_TASK_LIMIT
from workspaces.memory.transfer.formats import (
    ENTRIES_A_FILE,
    FILE_BYTES,
    STYLE_GUIDE_CHARACTERS,
    STYLE_GUIDE_LINES,
)
from workspaces.models import Workspace
from workspaces.shapes import Shape, ShapeKind

# The settings that are not one input of the same name.
# The test command is on the Code tab.
_INPUTS = {"shape": ["shape_kind", "choices", "schema"], "examples": ["keeps_examples"], "test_command": []}
_EXAMPLES = {
    "masked": Workspace.Examples.MASKED,
    "on": Workspace.Examples.VERBATIM,
    "": Workspace.Examples.NONE,
}


def _mission() -> forms.CharField:
    return long_text(
        "Mission",
        limits.MISSION,
        rows=10,
        help_text="What this worker is for, and what good work looks like.",
    )


class WorkspaceForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    """Has an input for each of `Workspace.SETTINGS`. The view hands `settings()` to the service."""

    choices = forms.CharField(
        required=False,
        help_text=f"One a line; up to {limits.CHOICES}.",
        widget=forms.Textarea({"rows": 6, "data-draft": ""}),
    )
    schema = long_text("JSON schema", limits.SCHEMA, rows=10, required=False, spellcheck="false")
    keeps_examples = forms.ChoiceField(
        label="Give approved outputs to later tasks as examples",
        choices=[(value, examples.label) for value, examples in _EXAMPLES.items()],
        initial="masked",
        required=False,
        widget=forms.RadioSelect,
        help_text="Masking gives other tasks placeholders for the names, addresses and numbers in examples "
        "and lessons. The stored text stays whole. Word for word is for work without personal data.",
    )

    class Meta:
        model = Workspace
        fields = [each for name in Workspace.SETTINGS for each in _INPUTS.get(name, [name])]
        # The input of this name is not the column.
        exclude = ["keeps_examples"]  # noqa: DJ006
        widgets = {
            **dict.fromkeys(["runner", "shape_kind", "review_policy", "plan_review"], forms.RadioSelect),
            "mask_patterns": forms.Textarea({"rows": 3, "spellcheck": "false", "class": "mono"}),
        }

    field_order = ["name", "mission", *Meta.fields]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        fields: dict[str, Any] = self.fields
        # A page that was opened before an upgrade lacks the newer settings, which then stay as they are.
        unsent = set(Workspace.SETTINGS) - {"name", *self.data} if self.is_bound else set()
        self._unsent = [name for name in fields if name in unsent and fields[name].required]
        for name in self._unsent:
            fields[name].required = False
        fields["model"].empty_label, fields["fallback_model"].empty_label = "The default model", "None: wait"

    @staticmethod
    def values_of(workspace: Workspace) -> dict[str, Any]:
        values = workspace.settings
        del values["test_command"]
        shape, examples = values.pop("shape"), values.pop("examples")
        return values | {
            "shape_kind": shape.kind,
            "schema": shape.spec if shape.kind == ShapeKind.JSON else "",
            "choices": "\n".join(shape.choices),
            "keeps_examples": next(value for value in _EXAMPLES if _EXAMPLES[value] == examples),
        }

    def settings(self) -> dict[str, Any]:
        data = self.cleaned_data
        kind = ShapeKind(data["shape_kind"])
        return {
            name: data[name] for name in Workspace.SETTINGS if name in data and name not in self._unsent
        } | {
            "shape": Shape(kind, data["schema" if kind == ShapeKind.JSON else "choices"]),
            "examples": _EXAMPLES[data["keeps_examples"]],
        }


class NewWorkspaceForm(WorkspaceForm):
    mission = _mission()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        del self.fields["fallback_model"]


class MaskingForm(EditForm):
    mask_patterns = WorkspaceForm.base_fields["mask_patterns"]
    text = long_text("A text to try", limits.MESSAGE, rows=6, required=False, help_text="It is not stored.")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # The browser keeps no draft of it either.
        del self.fields["text"].widget.attrs["data-draft"]


class MissionForm(forms.Form):
    mission = _mission()
    reason = forms.CharField(label="Why it is changing", max_length=limits.TITLE)
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)


class LessonForm(EditForm):
    lesson = long_text("Lesson", limits.NOTE, rows=3, help_text="One short rule, and when it applies.")


class ExampleForm(EditForm):
    task = long_text("Task", EXAMPLE_TASK_LIMIT, rows=5)
    output = long_text("The right output", limits.OUTPUT, rows=5)


class MemoryFileForm(forms.Form):
    file = forms.FileField(
        label="An export, or a style guide in Markdown, DOCX, PPTX, PDF or an e-mail",
        help_text=f"Up to {FILE_BYTES // 1_000_000} MB and {ENTRIES_A_FILE:,} lessons and examples. "
        f"A style guide can have {STYLE_GUIDE_CHARACTERS:,} characters and {STYLE_GUIDE_LINES:,} lines.",
    )

    def clean_file(self) -> Any:
        if (upload := self.cleaned_data["file"]).name.lower().endswith(".zip"):
            raise forms.ValidationError("This is a ZIP file. Unpack it, and import its parts one by one.")
        return upload
