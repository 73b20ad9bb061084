"""The forms that save a plan and run it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from django import forms

from foundation import limits
from foundation.pages.forms import EditForm, long_text
from supervision.plans.models import SavedPlan
from supervision.plans.progress import Plan
from supervision.saved_plans.services import DeclaredInputs, PlanInputs
from tasks.files.services import File

_PASSAGE = "passage-"


class SavePlanForm(forms.Form):
    name = forms.CharField(
        max_length=limits.NAME, help_text="Saving under the name of one of your plans replaces it."
    )
    texts = long_text(
        "Text inputs",
        limits.MESSAGE,
        rows=3,
        required=False,
        help_text="What differs from run to run, one a line, as: name = its words in this run. Those words "
        "become a blank wherever the briefs have them.",
        placeholder="Customer = Harbour Books",
    )
    keeps_items = forms.BooleanField(label="The lists of items are the same each time", required=False)
    keeps_request = forms.BooleanField(
        label="The request's own text is the same each time, apart from these inputs", required=False
    )

    def __init__(self, data: Any, plan: Plan) -> None:
        super().__init__(data)
        self._filenames = sorted({name for step in plan.steps for name in step.filenames})
        for number, filename in enumerate(self._filenames, 1):
            self.fields[f"file{number}"] = forms.CharField(
                label=f"Name of the file input in the place of {filename}",
                initial=f"File {number}",
                required=False,
                max_length=limits.NAME,
            )
        if not any(step.items for step in plan.steps):
            del self.fields["keeps_items"]
        if not any(step.gets_request for step in plan.steps):
            del self.fields["keeps_request"]
        self.ask_about(list(_passages_in(self.data)))

    def ask_about(self, passages: Sequence[str]) -> None:
        choices = [("input", "It starts with the input"), ("word", "That is an ordinary word: leave it")]
        for passage in passages:
            field = forms.ChoiceField(label=f"“{passage}”", choices=choices, widget=forms.RadioSelect)
            self.fields[_PASSAGE + quote(passage, safe="")] = field

    def clean_texts(self) -> dict[str, str]:
        lines = [line.partition("=") for line in self.cleaned_data["texts"].splitlines() if line.strip()]
        texts = {name.strip(): words for name, _, words in lines}
        if len(texts) < len(lines):
            raise forms.ValidationError("Two inputs have the same name.")
        return texts

    def inputs(self) -> DeclaredInputs:
        data = self.cleaned_data
        files = {filename: data[f"file{number}"] for number, filename in enumerate(self._filenames, 1)}
        keeps = data.get("keeps_items", False), data.get("keeps_request", False)
        return DeclaredInputs(data["texts"], files, *keeps, _passages_in(data))


def _passages_in(data: Mapping[str, Any]) -> dict[str, bool]:
    names = [name for name in data if name.startswith(_PASSAGE)]
    return {unquote(name.removeprefix(_PASSAGE)): data[name] == "input" for name in names}


class RunPlanForm(EditForm):
    def __init__(self, data: Any, files: Any, saved: SavedPlan) -> None:
        shown = json.dumps([saved.text, saved.steps, saved.text_inputs, saved.file_inputs])
        super().__init__(data, files, saved=lambda: {"steps_or_inputs": shown})
        self._plan = saved
        add_input_fields(self, saved.text_inputs, saved.file_inputs, required=True)
        self.fields["is_draft"] = forms.BooleanField(
            label="Let me look at the plan before it starts", required=False
        )

    def answers(self) -> PlanInputs:
        return answers_in(self.cleaned_data, self._plan.text_inputs, self._plan.file_inputs)


def add_input_fields(form: forms.Form, texts: Sequence[str], files: Sequence[str], *, required: bool) -> None:
    for number, name in enumerate(texts):
        widget = forms.Textarea({"rows": 2, "data-draft": ""})
        form.fields[f"text{number}"] = forms.CharField(label=name, required=required, widget=widget)
    for number, name in enumerate(files):
        form.fields[f"file{number}"] = forms.FileField(label=name, required=required, allow_empty_file=True)
        form.fields[f"file{number}"].widget.attrs["data-most-bytes"] = limits.FILE_BYTES_A_MESSAGE


def answers_in(data: dict[str, Any], texts: Sequence[str], files: Sequence[str]) -> PlanInputs:
    uploads = {name: data[f"file{number}"] for number, name in enumerate(files)}
    return PlanInputs(
        {name: data[f"text{number}"] for number, name in enumerate(texts)},
        {name: File(each.name, each.read(), each.content_type) for name, each in uploads.items() if each},
    )
