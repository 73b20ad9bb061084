"""The form that edits a card before it is confirmed."""

from copy import deepcopy
from typing import Any

from django import forms

from foundation import limits
from foundation.llm.forms import LimitsForm
from foundation.pages.forms import EditForm, long_text
from supervision.cards.models import Card

_FIELDS: dict[str, forms.Field] = {
    "lesson": long_text("Lesson", limits.NOTE, rows=3),
    "when": forms.CharField(
        label="Only for", required=False, widget=forms.TextInput({"placeholder": "Every task"})
    ),
    "has_check": forms.BooleanField(label="Check before review what its words state", required=False),
    "name": forms.CharField(),
    "mission": long_text("Mission", limits.MISSION, rows=10),
    "text": long_text("Work", limits.BRIEF, rows=8),
    "cron": forms.CharField(label="Cron expression", help_text="Such as 0 9 * * MON."),
    "once_at": forms.CharField(label="Date and time", widget=forms.TextInput({"type": "datetime-local"})),
    "zone": forms.CharField(label="Time zone", help_text="Such as Europe/Berlin."),
    **LimitsForm.base_fields,
}


class CardForm(EditForm):
    def __init__(self, data: Any, card: Card) -> None:
        names = card.change.editable
        super().__init__(data, saved=lambda: {name: getattr(card.change, name) for name in names})
        self.fields = {name: deepcopy(_FIELDS[name]) for name in names}
