"""The form for what a schedule or a subscription starts. Its fields depend on the kind of work."""

import re
from dataclasses import replace
from typing import Any

from django import forms
from django.http import Http404

from agentrq.dashboard.forms.saved_plans import add_input_fields, answers_in
from agentrq.dashboard.forms.tasks import FilesField
from agentrq.dashboard.http import Request, parameter, posted
from foundation import limits
from foundation.pages.forms import EditForm, long_text
from integrations.errands.describing import Kind, Work, by_name
from integrations.errands.starting import Answers
from integrations.models import Errand, ErrandFile
from supervision import models
from supervision.heirs import heir_of
from supervision.plans.saved import saved_plans
from tasks.attachments import File
from workspaces.models import Workspace

_BRIEF_FIELDS = ("text", "workspace", "criteria", "planning", "is_for_person")
_INPUT = re.compile(r"text\d+")


class ErrandForm(EditForm):
    title = forms.CharField(
        required=False, max_length=limits.TITLE, help_text="Optional. It names this, and what it starts."
    )
    blanks = "{{date}} becomes the day on which it starts."
    KINDS = {Kind.REQUEST: "A request", Kind.TASK: "A task for one worker", Kind.PLAN: "A saved plan"}

    def __init__(self, request: Request, errand: Errand | None) -> None:
        """The address says which kind of work, so that changing the kind needs no script."""
        self.plans, self._is_preview = saved_plans(request.actor), "preview" in request.POST
        stored = Work.of(errand) if errand else Work(Kind.REQUEST)
        self._was = self._chosen(request, stored)
        self.unused_files = [
            _name_of(file) for key, file in stored.files.items() if key not in self._was.files
        ]
        self.kind, self.plan = self._was.kind, self._was.plan
        super().__init__(
            posted(request), request.FILES or None, saved=(lambda: _values_of(errand)) if errand else None
        )
        if self.kind == Kind.PLAN:
            self._add_inputs()
        else:
            self._add_brief(Workspace.objects.visible_to(request.actor).lasting())
        if kept := self._was.files:
            self.fields["dropped"] = forms.MultipleChoiceField(
                label="Remove these files",
                required=False,
                choices=[(key, _name_of(file)) for key, file in kept.items()],
                widget=forms.CheckboxSelectMultiple,
            )
        for field in self.fields.values():
            if "data-draft" in field.widget.attrs:
                field.widget.attrs["data-draft"] = request.path
        if self._is_preview:
            self.data = request.POST.copy()
            for name in filter(_INPUT.fullmatch, self.fields):
                self.data.setdefault(name, self.initial[name])

    @property
    def other_kinds_values(self) -> dict[str, Any]:
        """What was typed into fields that this kind lacks, for when the kind is changed back."""
        values: Any = self.data if self.is_bound else self.initial
        names = [name for name in values if name in _BRIEF_FIELDS or _INPUT.fullmatch(name)]
        return {name: values[name] for name in names if name not in self.fields and values[name]}

    def full_clean(self) -> None:
        """A change of kind is not yet a save, so nothing is missing."""
        super().full_clean()
        if self._is_preview:
            self.errors.clear()

    def is_valid(self) -> bool:
        return not self._is_preview and super().is_valid()

    def work(self) -> Work:
        data = self.cleaned_data
        kept = {key: file for key, file in self._was.files.items() if key not in data.get("dropped", ())}
        if self.plan:
            given = answers_in(data, self.plan.text_inputs, self.plan.file_inputs)
            return replace(self._was, title=data["title"], inputs=given.texts, files={**kept, **given.files})
        changes = {name: data[name] for name in ("title", *_BRIEF_FIELDS) if name in data}
        changes["planning"] = changes.get("planning") or models.Request.Planning.AUTO
        return replace(self._was, files={**kept, **by_name(data.get("attachments", []))}, **changes)

    def _chosen(self, request: Request, was: Work) -> Work:
        kind, plan_id = parameter(request, "kind") or was.kind, parameter(request, "plan")
        if self._is_preview:
            plan_id = request.POST.get("plan", plan_id)
        if kind not in Kind.values:
            raise Http404
        if kind != Kind.PLAN:
            files = {} if was.kind == Kind.PLAN else was.files
            return was if kind == was.kind else Work(Kind(kind), was.title, was.text, files, was.origin)
        plan = next((each for each in self.plans if each.id == (plan_id or (was.plan and was.plan.id))), None)
        if plan and plan == was.plan:
            return replace(was, files={key: f for key, f in was.files.items() if key in plan.file_inputs})
        return Work(Kind.PLAN, was.title, plan=plan, inputs=was.inputs)

    def _add_brief(self, workspaces: Any) -> None:
        was, is_task = self._was, self.kind == Kind.TASK
        if is_task:
            self.fields["workspace"] = forms.ModelChoiceField(workspaces, empty_label="Choose one")
            self.initial["workspace"] = was.workspace and heir_of(was.workspace).id
        label = "Brief" if is_task else "What do you need?"
        self.fields["text"] = long_text(label, limits.BRIEF, rows=6, help_text=self.blanks)
        if is_task:
            self.fields["criteria"] = long_text(
                "Acceptance criteria",
                limits.CRITERIA,
                rows=2,
                required=False,
                help_text="Optional; one a line.",
            )
            self.fields["is_for_person"] = forms.BooleanField(
                label="It is for a person to do, not the worker", required=False
            )
        else:
            self.fields["planning"] = forms.ChoiceField(
                choices=models.Request.Planning.choices, required=False
            )
        self.fields["attachments"] = FilesField()
        self.initial.update(
            {name: getattr(was, name) for name in ("text", "criteria", "planning", "is_for_person")}
        )

    def _add_inputs(self) -> None:
        if self.plan:
            add_input_fields(self, self.plan.text_inputs, self.plan.file_inputs, required=False)
            for number, name in enumerate(self.plan.text_inputs):
                self.initial[f"text{number}"] = self._was.inputs.get(name, "")
                self.fields[
                    f"text{number}"
                ].help_text = f"Leave it empty to be asked each time. {self.blanks}"
            for number, name in enumerate(self.plan.file_inputs):
                kept = self._was.files.get(name)
                self.fields[f"file{number}"].help_text = (
                    f"It keeps {_name_of(kept)} unless you choose another."
                    if kept
                    else "Leave it empty to be asked each time."
                )


class SubscriptionForm(ErrandForm):
    blanks = "{{payload}} becomes the trigger's data, and {{date}} the day."


class AnswersForm(forms.Form):
    def __init__(self, data: Any, files: Any, inputs: tuple[list[str], list[str]], launch_id: str) -> None:
        super().__init__(data, files, auto_id=f"{launch_id}-%s")
        self._inputs = inputs
        add_input_fields(self, *inputs, required=True)
        for field in self.fields.values():
            if "data-draft" in field.widget.attrs:
                field.widget.attrs["data-draft"] = f"launch:{launch_id}"

    def answers(self) -> Answers:
        return answers_in(self.cleaned_data, *self._inputs)


def _values_of(errand: Errand) -> dict[str, Any]:
    names = ("kind", "title", "text", "criteria", "planning", "is_for_person", "plan")
    return {name: getattr(errand, name) for name in names} | {
        "workspace": errand.workspace and heir_of(errand.workspace).id,
        "files": [file.id for file in errand.files.all()],
        **{
            f"text{number}": errand.inputs.get(name, "")
            for number, name in enumerate(errand.plan.text_inputs if errand.plan else ())
        },
    }


def _name_of(file: File | ErrandFile) -> str:
    return file.name if isinstance(file, File) else file.filename
