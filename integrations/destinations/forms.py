"""The forms of a webhook and of a channel, and the field with which they and triggers choose workspaces."""

from typing import Any

from django import forms
from django.db.models import Q
from django.forms.models import model_to_dict

from foundation.errors import Refused
from foundation.pages.forms import EditForm
from integrations.destinations.models import Webhook
from integrations.destinations.services import Destination
from supervision.merges import name_with_merge
from workspaces.models import Workspace
from workspaces.needs.models import Need

_ALL, _TICKED = "all", "ticked"


class WorkspaceTicks(forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(
            Workspace.objects.none(),
            label=label,
            help_text=help_text,
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def label_from_instance(self, workspace: Workspace) -> str:
        return name_with_merge(workspace)


def offer_workspaces(form: forms.Form, *names: str) -> None:
    """Fill these fields. A ticked one stays on offer when it closes, so saving changes nothing unseen."""
    for name in names:
        ticked = [each.id for each in form.initial.get(name, ())]
        offered = Q(pk__in=Workspace.objects.lasting()) | Q(pk__in=ticked)
        form.fields[name].queryset = Workspace.objects.filter(offered)  # type: ignore[attr-defined]


def _reach(everything: str) -> forms.ChoiceField:
    choices = [(_ALL, everything), (_TICKED, "Only those ticked below")]
    return forms.ChoiceField(label="It covers", choices=choices, required=False, widget=forms.RadioSelect)


def _address(help_text: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label="Address", help_text=help_text, widget=widget)


class DestinationForm(EditForm):
    name = forms.CharField()
    secret_fields = ("url",)

    def __init__(self, data: Any, target: Destination) -> None:
        if target._state.adding:
            defaults = model_to_dict(target, ["minutes_between", "shows_titles"])
            super().__init__(data, initial=defaults | {"reach": _ALL})
        else:
            super().__init__(data, saved=lambda: self._values_of(type(target).objects.get(pk=target.pk)))
        offer_workspaces(self, "workspaces")
        if target.encrypted_url:
            self.fields["url"].required = False
            self.fields["url"].widget.attrs["placeholder"] = f"Unchanged: {target.destination}"

    def _values_of(self, target: Destination) -> dict[str, Any]:
        values = model_to_dict(target, list(self.base_fields))
        return values | {"url": target.encrypted_url, "reach": _TICKED if values["workspaces"] else _ALL}

    def clean_workspaces(self) -> list[Workspace]:
        ticked = list(self.cleaned_data["workspaces"])
        if not ticked and (self.cleaned_data.get("reach") or self.initial["reach"]) == _TICKED:
            raise forms.ValidationError("Tick a workspace, or choose every one. To send nothing, pause it.")
        return ticked

    def check_version(self) -> None:
        """Also refuse ticks that may be left over from before every workspace was chosen."""
        super().check_version()
        was, data = self.initial["reach"], self.cleaned_data
        if data["workspaces"] and (was, data["reach"]) == (_TICKED, _ALL):
            raise Refused("To cover every workspace, untick these.", field="workspaces")


class WebhookForm(DestinationForm):
    url = _address("Each event is posted here as JSON. The address is stored encrypted.")
    events = forms.MultipleChoiceField(
        choices=[(event, f"{label} ({event})") for event, label in Webhook.Event.choices],
        initial=[Webhook.Event.TASK_APPROVED],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    reach = _reach("Every workspace, future ones too")
    workspaces = WorkspaceTicks("Only these workspaces", "")


class ChannelForm(DestinationForm):
    url = _address(
        "Paste a Slack or Discord webhook's address, or for e-mail write "
        "mailtos://user:password@smtp.example.com?from=agentrq@example.com&to=team@example.com. "
        "Any Apprise address works. It is stored encrypted."
    )
    minutes_between = forms.IntegerField(
        label="Minutes between notices", help_text="What comes up in between is sent together."
    )
    shows_titles = forms.BooleanField(label="Include the titles of tasks and requests", required=False)
    kinds = forms.MultipleChoiceField(
        label="Only these kinds",
        choices=Need.Kind.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
        help_text="Tick none for all.",
    )
    reach = _reach("Every workspace, future ones too, and what belongs to none, such as plans")
    workspaces = WorkspaceTicks("Only these workspaces", "")
