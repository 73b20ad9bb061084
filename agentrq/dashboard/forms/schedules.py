from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms

from foundation.errors import Refused
from foundation.pages.forms import EditForm
from integrations.models import Schedule
from integrations.schedules.timing import Timing, checked_timing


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
            super().__init__(data, saved=lambda: _values_of(schedule))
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


def _values_of(schedule: Schedule) -> dict[str, str]:
    local = schedule.once_at and schedule.once_at.astimezone(ZoneInfo(schedule.zone))
    return {
        "repeats": "once" if local else "cron",
        "cron": schedule.cron,
        "once_at": f"{local:%Y-%m-%dT%H:%M}" if local else "",
        "zone": schedule.zone,
    }
