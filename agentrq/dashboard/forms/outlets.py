from typing import Any

from django import forms

from agentrq.dashboard.forms.ticks import WorkspaceTicks, offer_workspaces
from foundation.errors import Refused
from foundation.pages.forms import EditForm
from integrations.models import Channel, Webhook
from integrations.outlets import OutletSettings
from workspaces.models import Need


def _address(help_text: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label="Address", help_text=help_text, widget=widget)


class OutletForm(EditForm):
    name = forms.CharField()
    secret_fields = ("url",)

    def __init__(self, data: Any, outlet: Webhook | Channel) -> None:
        if outlet._state.adding:
            defaults = {name: value for name, value in self._settings_of(outlet).items() if value != []}
            super().__init__(data, initial=defaults)
        else:
            super().__init__(data, saved=lambda: self._values_of(type(outlet).objects.get(pk=outlet.pk)))
        offer_workspaces(self, "workspaces", self.initial.get("workspaces", []))
        if self.initial.get("workspaces"):
            self.fields["workspaces"].help_text = ""
            self.fields["is_for_all"] = forms.BooleanField(
                label="Or every workspace, future ones too", required=False
            )
        if outlet.encrypted_url:
            self.fields["url"].required = False
            self.fields["url"].widget.attrs["placeholder"] = f"Unchanged: {outlet.destination}"

    def check_version(self) -> None:
        """Once the ticks are known to be current, removing the last must not send every workspace's work."""
        super().check_version()
        if self.cleaned_data.get("is_for_all") == bool(self.cleaned_data["workspaces"]):
            raise Refused(
                "Tick either some workspaces or this. To send nothing, pause it.", field="is_for_all"
            )

    def _settings_of(self, outlet: Webhook | Channel) -> dict[str, Any]:
        return {name: getattr(outlet, name) for name in self.base_fields if name not in ("url", "workspaces")}

    def _values_of(self, outlet: Webhook | Channel) -> dict[str, Any]:
        workspaces = list(outlet.workspaces.values_list("id", flat=True))
        return self._settings_of(outlet) | {"url": outlet.encrypted_url, "workspaces": workspaces}

    def settings(self, origin: str) -> OutletSettings:
        data = self.cleaned_data
        return OutletSettings(data["name"], data["url"], list(data["workspaces"]), origin)


class WebhookForm(OutletForm):
    url = _address("Each event is posted here as JSON. The address is stored encrypted.")
    events = forms.MultipleChoiceField(
        choices=[(event, f"{label} ({event})") for event, label in Webhook.Event.choices],
        initial=[Webhook.Event.TASK_APPROVED],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    workspaces = WorkspaceTicks("Only these workspaces", "Tick none for all, future ones too.")


class ChannelForm(OutletForm):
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
    workspaces = WorkspaceTicks(
        "Only these workspaces", "Tick none for all, and for what belongs to no workspace, such as plans."
    )
