"""The forms of schedules and triggers, and of the work that they start."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import Http404

from foundation import limits
from foundation.errors import Refused
from foundation.pages.forms import EditForm, long_text
from foundation.pages.http import Request, parameter, posted
from integrations.automations.models import Errand, ErrandFile, Schedule, Trigger
from integrations.automations.services import Kind, Work, by_name
from integrations.automations.timing import Timing, checked_timing
from integrations.automations.triggers import TriggerSettings
from integrations.forms import WorkspaceTicks, offer_workspaces
from supervision.merges import heir_of
from supervision.requests import models
from supervision.saved_plans.forms import add_input_fields, answers_in
from supervision.saved_plans.services import PlanInputs, saved_plans
from tasks.files.services import File
from tasks.forms import FilesField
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

    def answers(self) -> PlanInputs:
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


class TimingForm(EditForm):
    repeats = forms.ChoiceField(
        label="How often",
        choices=[("cron", "Again and again"), ("once", "Once")],
        required=False,
        widget=forms.RadioSelect,
    )
    cron = forms.CharField(
        label="Cron expression",
        required=False,
        help_text="Minute, hour, day of month, month, day of week. Empty the field to see examples.",
        widget=forms.TextInput({"list": "crons", "autocomplete": "off", "spellcheck": "false"}),
    )
    once_at = forms.CharField(
        label="Date and time", required=False, widget=forms.TextInput({"type": "datetime-local"})
    )
    zone = forms.CharField(
        label="Time zone", required=False, widget=forms.TextInput({"list": "zones", "placeholder": "UTC"})
    )

    def __init__(self, data: Any, schedule: Schedule | None = None) -> None:
        if schedule:
            super().__init__(data, saved=lambda: _values_of_schedule(schedule))
        else:
            super().__init__(data, initial={"repeats": "cron", "cron": "0 9 * * MON-FRI"})
            self.fields["zone"].widget.attrs["data-own-zone"] = ""

    def timing(self) -> Timing:
        """Of what was sent or, before that, of what the form starts with."""
        cron, once_at, zone = (str(self[name].value() or "") for name in ("cron", "once_at", "zone"))
        if self["repeats"].value() != "once":
            if not cron.strip():
                raise Refused("Write a cron expression, like 0 9 * * MON-FRI.", field="cron")
            return checked_timing(zone, cron)
        try:
            moment = datetime.fromisoformat(once_at.strip())
        except ValueError:
            raise Refused("Choose a date and a time.", field="once_at") from None
        return checked_timing(zone, once_at=moment)


def _values_of_schedule(schedule: Schedule) -> dict[str, str]:
    local = schedule.once_at and schedule.once_at.astimezone(ZoneInfo(schedule.zone))
    return {
        "repeats": "once" if local else "cron",
        "cron": schedule.cron,
        "once_at": f"{local:%Y-%m-%dT%H:%M}" if local else "",
        "zone": schedule.zone,
    }


class TriggerForm(EditForm):
    name = forms.CharField(
        max_length=limits.NAME, help_text="Like bug_found. Workers publish it by this name."
    )
    description = long_text(
        "Description",
        limits.ITEM,
        rows=2,
        required=False,
        help_text="When to publish it, and with what. The workers that may publish it read this.",
    )
    watched = WorkspaceTicks(
        "Fire it for every approved task of", "The payload is the task's title and output."
    )
    publishers = WorkspaceTicks(
        "Workers that may publish it", "A worker's payload is sent only once its task is approved."
    )

    def __init__(self, data: Any, trigger: Trigger | None) -> None:
        super().__init__(data, saved=(lambda: _values_of_trigger(trigger)) if trigger else None)
        for name in ("watched", "publishers"):
            offer_workspaces(self, name, self.initial.get(name, []))

    def settings(self) -> TriggerSettings:
        return TriggerSettings(**self.cleaned_data)


class FireForm(forms.Form):
    payload = long_text("Payload", limits.PAYLOAD, rows=3, required=False, help_text="Optional.")


def _values_of_trigger(trigger: Trigger) -> dict[str, Any]:
    return {
        "name": trigger.name,
        "description": trigger.description,
        "watched": [each.id for each in trigger.watched.all()],
        "publishers": [each.id for each in trigger.publishers.all()],
    }
