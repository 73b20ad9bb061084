"""The forms of a step and of the rules for specialists."""

from typing import Any

from django import forms

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.llm.types import Json
from foundation.pages.forms import EditForm
from foundation.text import tidy
from supervision.plans.models import Step
from supervision.plans.progress import Plan
from supervision.plans.specialists import may_spawn, specialist_rules
from supervision.threads.context import filenames_of
from tasks.models import Task
from tasks.tools.catalog import TOOL_LABELS
from workspaces.models import Workspace

SPECIALIST = "specialist"


def _part(label: str, rows: int = 2) -> forms.CharField:
    return forms.CharField(
        label=label, required=False, widget=forms.Textarea({"rows": rows, "data-draft": ""})
    )


def _ticks(label: str, help_text: str = "") -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label, required=False, help_text=help_text, widget=forms.CheckboxSelectMultiple
    )


class StepForm(EditForm):
    title = forms.CharField(required=False, max_length=limits.TITLE)
    workspace = forms.ChoiceField(label="Worker")
    specialist_role = forms.CharField(label="The specialist's role", required=False, max_length=limits.NAME)
    specialist_context = _part("What the specialist must know")
    specialist_tools = _ticks("The specialist's tools")
    goal = _part("Goal", 3)
    context = _part("Context")
    inputs = _part("Inputs")
    constraints = _part("Constraints")
    expected_output = _part("Expected output")
    criteria = _part("Acceptance criteria, one a line")
    gets_request = forms.BooleanField(label="Give it the request word for word", required=False)
    filenames = _ticks("Files that it gets")
    after = _ticks("Waits for", "It is given their outputs, and takes their place in the answer.")
    items = _part("Do it once for each of these items, one a line")
    items_from = forms.ChoiceField(label="Or once for each item in the output of", required=False)
    in_answer = forms.ChoiceField(
        label="Its output is part of the answer",
        choices=Step.InAnswer.choices,
        required=False,
        widget=forms.RadioSelect,
    )
    review = forms.ChoiceField(
        label="When its output is ready",
        choices=Task.Review.choices,
        required=False,
        widget=forms.RadioSelect,
    )

    def __init__(self, data: Any, step: Step, actor: Actor) -> None:
        stored = Step.objects.filter(pk=step.pk)
        super().__init__(data, saved=lambda: self._values_of(stored.first() or step))
        worker = self.initial["workspace"]
        self._step = step
        visible = Workspace.objects.visible_to(actor).open()
        self._workspaces = (visible.filter(is_temporary=False) | visible.filter(pk=worker)).in_bulk()
        others = [(e.step.id, f"{e.number}. {e.step.title}") for e in Plan(step.request) if e.step != step]
        workers = [(each.id, each.name) for each in self._workspaces.values()]
        specialist = [(SPECIALIST, "A temporary specialist")] if may_spawn(step.request) else []
        choices = {
            "workspace": [("", "Choose…"), *workers, *specialist],
            "specialist_tools": [(name, TOOL_LABELS[name]) for name in specialist_rules().tool_names],
            "filenames": [(name, name) for name in filenames_of(step.request)],
            "after": others,
            "items_from": [("", "No step"), *others] if others else [],
        }
        for name, offered in choices.items():
            field: Any = self.fields[name]
            field.choices = offered
            if not offered:
                del self.fields[name]

    def _values_of(self, step: Step) -> dict[str, Any]:
        worker = step.workspace_id or (SPECIALIST if step.specialist_role else "")
        values = {name: getattr(step, name) for name in self.base_fields}
        return values | {"workspace": worker, "items": "\n".join(step.items)}

    def step_fields(self) -> Json:
        data: Json = {"specialist_tools": [], "filenames": [], "after": [], "items_from": ""}
        data |= self.cleaned_data
        data["workspace"] = self._workspaces.get(data["workspace"])
        data["review"] = data["review"] or Task.Review.USUAL
        data["in_answer"] = data["in_answer"] or self._step.in_answer
        # An item that the planner wrote may have several lines, which the form cannot show.
        is_unchanged = tidy(data["items"]) == "\n".join(self._step.items)
        data["items"] = self._step.items if is_unchanged else data["items"].splitlines()
        return data


class SpecialistRulesForm(EditForm):
    are_allowed = forms.BooleanField(label="The supervisor may spawn temporary specialists", required=False)
    tool_names = forms.MultipleChoiceField(
        label="Tools that it may give them",
        choices=list(TOOL_LABELS.items()),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
