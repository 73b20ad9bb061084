"""The form of a new replay."""

from hashlib import sha256
from typing import Any

from django import forms
from django.db.models import Q

from foundation import limits
from foundation.llm.models import ChatModel
from foundation.pages.forms import long_text
from foundation.text import one_line, storable
from reviews.replay.plans import MOST_TASKS, NEEDS_STAND_IN, USUAL_TASKS, ReplayOptions, find_judge
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace

LESSONS_LISTED = 200
USUAL = {"tasks": USUAL_TASKS, "is_judged": True}


class ReplayForm(forms.Form):
    stand_in = forms.ModelChoiceField(
        ChatModel.objects.all(),
        label="Stand-in model",
        empty_label="Choose a model",
        error_messages={"required": NEEDS_STAND_IN},
    )
    without_memory = forms.BooleanField(required=False, help_text="No lessons and no examples.")
    lesson = forms.ChoiceField(
        label="Without one lesson",
        required=False,
        error_messages={"invalid_choice": "This is not a lesson that the workspace uses."},
    )
    mission = long_text("With a draft mission", limits.MISSION, rows=5, required=False)
    model = forms.ModelChoiceField(
        ChatModel.objects.all(),
        label="On another model",
        required=False,
        empty_label="No other model",
        help_text="Its provider is sent the tasks and the memory that they recall.",
    )
    tasks = forms.IntegerField(
        label="Tasks to rerun",
        min_value=1,
        max_value=MOST_TASKS,
        help_text="Drawn at random from those that people approved. Small differences need many tasks.",
    )
    is_judged = forms.BooleanField(required=False)

    def __init__(self, workspace: Workspace, data: Any, lesson_id: str) -> None:
        super().__init__(data, initial=USUAL | {"lesson": lesson_id})
        # A draft kept by the browser would replace the one that the Mission tab has just sent.
        self.fields["mission"].widget.attrs.pop("data-draft")
        self._lessons = _listed(workspace, storable(data.get("lesson", "")) if data else lesson_id)
        lesson: Any = self.fields["lesson"]
        lesson.choices = [("", "Keep every lesson")] + [
            (item.id, one_line(item.current.text, 90)) for item in self._lessons.values()
        ]
        if not workspace.is_external:
            del self.fields["stand_in"]
        judge, why_not = find_judge()
        self.fields["is_judged"].label = f"Have {judge or 'a model'} check each output against its criteria"
        self.fields["is_judged"].help_text = why_not and f"This will be left out. {why_not}"

    def options(self) -> ReplayOptions:
        values: dict[str, Any] = self.cleaned_data | {
            "lesson": self._lessons.get(self.cleaned_data["lesson"])
        }
        return ReplayOptions(**values)

    def mark(self) -> str:
        """Return a digest of the choices, which tells whether an estimate was made for these very ones."""
        chosen = [getattr(value, "pk", value) for value in self.cleaned_data.values()]
        return sha256(ascii(chosen).encode()).hexdigest()


def _listed(workspace: Workspace, chosen_id: str) -> dict[str, MemoryItem]:
    lessons = workspace.memory.lessons().active().order_by("-created_at")
    listed = lessons.filter(Q(pk__in=lessons.values("pk")[:LESSONS_LISTED]) | Q(pk=chosen_id))
    return {item.id: item for item in listed.select_related("current")}
