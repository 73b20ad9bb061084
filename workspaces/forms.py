"""The forms of a workspace's mission, settings and memory."""

from typing import Any

from django import forms

from foundation import limits
from foundation.llm.models import ChatModel
from foundation.pages.forms import EditForm, long_text
from workspaces.memory.services import EXAMPLE_TASK_LIMIT, Keeping
from workspaces.memory.transfer.formats import (
    ENTRIES_A_FILE,
    FILE_BYTES,
    STYLE_GUIDE_CHARACTERS,
    STYLE_GUIDE_LINES,
)
from workspaces.models import Workspace
from workspaces.privacy.identifiers import MOST_PATTERNS
from workspaces.services import WorkspaceSettings
from workspaces.shapes import Shape, ShapeKind

_KEEPING = {Keeping.MASKED: "masked", Keeping.VERBATIM: "on", Keeping.NONE: ""}


def _mission() -> forms.CharField:
    return long_text(
        "Mission",
        limits.MISSION,
        rows=10,
        help_text="What this worker is for, and what good work looks like.",
    )


def _patterns() -> forms.CharField:
    return forms.CharField(
        label="Your own patterns for identifiers",
        required=False,
        help_text=rf"Regular expressions such as ORD-\d{{6}}, one a line, in any letter case; "
        f"up to {MOST_PATTERNS}. Review flags what they match when an output takes it from memory, "
        "and masking hides it.",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false", "class": "mono"}),
    )


class WorkspaceForm(EditForm):
    name = forms.CharField(max_length=limits.NAME)
    runner = forms.ChoiceField(
        label="Who does the work",
        choices=Workspace.Runner.choices,
        initial=Workspace.Runner.BUILTIN,
        required=False,
        widget=forms.RadioSelect,
    )
    model = forms.ModelChoiceField(ChatModel.objects.all(), required=False, empty_label="The default model")
    fallback_model = forms.ModelChoiceField(
        ChatModel.objects.all(),
        required=False,
        empty_label="None: wait",
        help_text="Does the work while the model is down or rate-limited.",
    )
    shape_kind = forms.ChoiceField(
        label="Shape of the output",
        choices=ShapeKind.choices,
        initial=ShapeKind.TEXT,
        widget=forms.RadioSelect,
    )
    choices = forms.CharField(
        required=False,
        help_text=f"One a line; up to {limits.CHOICES}.",
        widget=forms.Textarea({"rows": 6, "data-draft": ""}),
    )
    schema = long_text("JSON schema", limits.SCHEMA, rows=10, required=False, spellcheck="false")
    runs_at_once = forms.IntegerField(
        required=False,
        help_text="How many tasks it works on at the same time. Empty means one for the built-in agent, "
        "and as many as outside agents ask for.",
    )
    review_policy = forms.ChoiceField(
        label="Who reviews its outputs",
        choices=Workspace.ReviewPolicy.choices,
        initial=Workspace.ReviewPolicy.PERSON,
        required=False,
        widget=forms.RadioSelect,
        help_text="The supervisor checks each acceptance criterion, and sends weak work back. "
        "A person can overrule it.",
    )
    learns_from_judge = forms.BooleanField(
        label="Learn from the supervisor's reviews without asking",
        required=False,
        help_text="Otherwise the lessons and examples that they would teach wait for a person. "
        "Leave this off if tasks hold text from strangers.",
    )
    lessons_need_approval = forms.BooleanField(
        label="New lessons need an admin's approval",
        required=False,
        help_text="The lessons that verdicts would teach wait in “Needs you”, and reach no task until then.",
    )
    review_limit = forms.IntegerField(
        label="Most outputs ahead of review",
        required=False,
        help_text="It waits when this many are unreviewed, so that your corrections reach the rest. "
        "Leave it empty for no limit.",
    )
    recall_tokens = forms.IntegerField(
        label="Memory budget",
        initial=WorkspaceSettings.recall_tokens,
        help_text="Tokens of lessons and examples that a task may be given.",
    )
    keeps_examples = forms.ChoiceField(
        label="Give approved outputs to later tasks as examples",
        choices=[(value, keeping.label) for keeping, value in _KEEPING.items()],
        initial=_KEEPING[Keeping.MASKED],
        required=False,
        widget=forms.RadioSelect,
        help_text="Masking gives other tasks placeholders for the names, addresses and numbers in examples "
        "and lessons. The stored text stays whole. Word for word is for work without personal data.",
    )
    mask_patterns = _patterns()

    @staticmethod
    def values_of(workspace: Workspace) -> dict[str, Any]:
        names = (
            "name",
            "runner",
            "model",
            "fallback_model",
            "shape_kind",
            "runs_at_once",
            "review_limit",
            "review_policy",
            "learns_from_judge",
            "lessons_need_approval",
            "recall_tokens",
            "mask_patterns",
        )
        is_json = workspace.shape_kind == ShapeKind.JSON
        return {name: getattr(workspace, name) for name in names} | {
            "schema": workspace.shape_spec if is_json else "",
            "choices": "" if is_json else workspace.shape_spec,
            "keeps_examples": _KEEPING[Keeping.of(workspace)],
        }

    def settings(self) -> WorkspaceSettings:
        data = self.cleaned_data
        kind = ShapeKind(data["shape_kind"])
        policy = data["review_policy"] or self.initial.get("review_policy") or Workspace.ReviewPolicy.PERSON
        return WorkspaceSettings(
            name=data["name"],
            runner=Workspace.Runner(data["runner"] or self.initial.get("runner") or Workspace.Runner.BUILTIN),
            model=data["model"],
            fallback_model=data.get("fallback_model"),
            runs_at_once=data["runs_at_once"],
            review_limit=data["review_limit"],
            review_policy=Workspace.ReviewPolicy(policy),
            learns_from_judge=data["learns_from_judge"],
            lessons_need_approval=data["lessons_need_approval"],
            shape=Shape(kind, data["schema" if kind == ShapeKind.JSON else "choices"]),
            keeps_examples=data["keeps_examples"] != _KEEPING[Keeping.NONE],
            masks_examples=data["keeps_examples"] == _KEEPING[Keeping.MASKED],
            mask_patterns=data["mask_patterns"],
            recall_tokens=data["recall_tokens"],
        )


class NewWorkspaceForm(WorkspaceForm):
    mission = _mission()
    fallback_model = None  # type: ignore[assignment]
    field_order = ["name", "mission"]


class MaskingForm(EditForm):
    mask_patterns = _patterns()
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
