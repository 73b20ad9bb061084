"""The forms of schedules and triggers, and of the work that they start."""

import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.forms.models import model_to_dict
from django.http import Http404

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.pages.forms import EditForm, long_text
from foundation.pages.http import Request, parameter, posted
from integrations.automations.models import Errand, Schedule, Trigger
from integrations.automations.services import Changes, Kind, by_name
from integrations.automations.timing import Timing, checked_timing
from integrations.destinations.forms import WorkspaceTicks, offer_workspaces
from supervision.plans.models import SavedPlan
from supervision.requests import models
from supervision.saved_plans.forms import add_input_fields, answers_in
from supervision.saved_plans.services import PlanInputs, saved_plans
from tasks.forms import FilesField
from tasks.models import Origin
from workspaces.models import Workspace

_BRIEF_FIELDS = ("text", "workspace", "criteria", "planning", "is_for_person")
# What an automation loses when it becomes another kind.
_OF_ONE_KIND = ("text", "workspace", "criteria", "priority", "is_for_person", "event", "inputs")
_IF_EMPTY = "Leave it empty to be asked each time."
Planning = models.Request.Planning
_INPUT = re.compile(r"text\d+")


class AutomationForm(EditForm):
    """What a schedule or a subscription starts. The address names the kind, so that no script is needed."""

    title = forms.CharField(
        required=False, max_length=limits.TITLE, help_text="Optional. It names this, and what it starts."
    )
    blanks = "{{date}} becomes the day on which it starts."
    KINDS = dict(Kind.choices)

    def __init__(self, request: Request, stored: Errand) -> None:
        self.plans, self._is_preview = saved_plans(request.actor), "preview" in request.POST
        self.kind, self.plan = self._chosen(request, stored)
        self._is_same_kind = self.kind == stored.kind
        files = stored.files_by_key()
        if self.kind == Kind.PLAN:
            names = self.plan.file_inputs if self.plan and self.plan == stored.plan else []
        else:
            names = [] if stored.kind == Kind.PLAN else list(files)
        self._files = {key: file for key, file in files.items() if key in names}
        self.unused_files = [file.filename for key, file in files.items() if key not in names]
        saved = None if stored._state.adding else lambda: _values_of(stored)
        super().__init__(posted(request), request.FILES or None, saved=saved)
        if self.plan:
            self._add_inputs(self.plan, stored.inputs)
        elif self.kind != Kind.PLAN:
            self._add_brief(request.actor)
        if self._files:
            self.fields["dropped"] = forms.MultipleChoiceField(
                label="Remove these files",
                required=False,
                choices=[(key, file.filename) for key, file in self._files.items()],
                widget=forms.CheckboxSelectMultiple,
            )
        _keep_drafts_under(self, request.path)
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
        """Show no errors for a change of kind, which is not yet a save."""
        super().full_clean()
        if self._is_preview:
            self.errors.clear()

    def is_valid(self) -> bool:
        return not self._is_preview and super().is_valid()

    def changes(self) -> Changes:
        data = self.cleaned_data
        kept = {key: file for key, file in self._files.items() if key not in data.get("dropped", ())}
        lost = (*_OF_ONE_KIND, *(vars(Origin()) if self.plan else ()))
        fields = {} if self._is_same_kind else {name: getattr(Errand(), name) for name in lost}
        fields |= {name: data[name] for name in ("title", *_BRIEF_FIELDS) if name in data}
        fields |= {"kind": self.kind, "plan": self.plan, "planning": data.get("planning") or Planning.AUTO}
        if self.plan:
            given = answers_in(data, self.plan.text_inputs, self.plan.file_inputs)
            return Changes(fields | {"inputs": given.texts}, {**kept, **given.files})
        return Changes(fields, {**kept, **by_name(data.get("attachments", []))})

    def _chosen(self, request: Request, stored: Errand) -> tuple[str, SavedPlan | None]:
        kind, plan_id = parameter(request, "kind") or stored.kind or Kind.REQUEST, parameter(request, "plan")
        if self._is_preview:
            plan_id = request.POST.get("plan", plan_id)
        if kind not in Kind.values:
            raise Http404
        plan = next((each for each in self.plans if each.id == (plan_id or stored.plan_id)), None)
        return kind, plan if kind == Kind.PLAN else None

    def _add_brief(self, actor: Actor) -> None:
        if self.kind == Kind.TASK:
            workspaces = Workspace.objects.visible_to(actor).lasting()
            self.fields["workspace"] = forms.ModelChoiceField(workspaces, empty_label="Choose one")
            self.fields["text"] = long_text("Brief", limits.BRIEF, rows=6, help_text=self.blanks)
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
            self.fields["text"] = long_text("What do you need?", limits.BRIEF, rows=6, help_text=self.blanks)
            self.fields["planning"] = forms.ChoiceField(choices=Planning.choices, required=False)
        self.fields["attachments"] = FilesField()

    def _add_inputs(self, plan: SavedPlan, inputs: dict[str, str]) -> None:
        add_input_fields(self, plan.text_inputs, plan.file_inputs, required=False)
        for number, name in enumerate(plan.text_inputs):
            self.initial[f"text{number}"] = inputs.get(name, "")
            self.fields[f"text{number}"].help_text = f"{_IF_EMPTY} {self.blanks}"
        for number, name in enumerate(plan.file_inputs):
            kept = self._files.get(name)
            hint = f"It keeps {kept.filename} unless you choose another." if kept else _IF_EMPTY
            self.fields[f"file{number}"].help_text = hint


class SubscriptionForm(AutomationForm):
    blanks = "{{payload}} becomes the trigger's data, and {{date}} the day."


class AnswersForm(forms.Form):
    def __init__(self, data: Any, files: Any, inputs: tuple[list[str], list[str]], launch_id: str) -> None:
        super().__init__(data, files, auto_id=f"{launch_id}-%s")
        self._inputs = inputs
        add_input_fields(self, *inputs, required=True)
        _keep_drafts_under(self, f"launch:{launch_id}")

    def answers(self) -> PlanInputs:
        return answers_in(self.cleaned_data, *self._inputs)


def _keep_drafts_under(form: forms.Form, key: str) -> None:
    for field in form.fields.values():
        if "data-draft" in field.widget.attrs:
            field.widget.attrs["data-draft"] = key


def _values_of(automation: Errand) -> dict[str, Any]:
    inputs = automation.plan.text_inputs if automation.plan else ()
    return model_to_dict(automation, ["kind", "title", "plan", *_BRIEF_FIELDS]) | {
        "workspace": automation.current_workspace_id,
        "files": list(automation.files.all()),
        **{f"text{number}": automation.inputs.get(name, "") for number, name in enumerate(inputs)},
    }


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

    def __init__(self, data: Any, schedule: Schedule) -> None:
        if not schedule._state.adding:
            super().__init__(data, saved=lambda: _values_of_schedule(schedule))
        else:
            super().__init__(data, initial={"repeats": "cron", "cron": "0 9 * * MON-FRI"})
            self.fields["zone"].widget.attrs["data-own-zone"] = ""

    def timing(self) -> Timing:
        """Check the timing that was sent or, before that, the one that the form starts with."""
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
        super().__init__(data, saved=(lambda: model_to_dict(trigger, self.base_fields)) if trigger else None)
        offer_workspaces(self, "watched", "publishers")


class FireForm(forms.Form):
    payload = long_text("Payload", limits.PAYLOAD, rows=3, required=False, help_text="Optional.")
