"""The forms of a verdict, a batch of verdicts and a limit on waiting."""

from django import forms

from foundation.errors import Refused
from foundation.pages.forms import EditForm
from reviews.models import Verdict
from reviews.services import Judgement


class VerdictForm(forms.Form):
    output_id = forms.CharField()
    kind = forms.ChoiceField(choices=Verdict.Kind.choices)
    note = forms.CharField(required=False)
    edited_text = forms.CharField(required=False)
    brief_at_fault = forms.BooleanField(required=False)
    wrong_worker = forms.BooleanField(required=False)
    this_task_only = forms.BooleanField(required=False)
    # The page showed a supervisor's verdict, which this one is to replace.
    overrule = forms.BooleanField(required=False)
    # The person knows that they have drafts, which an approval does not have the worker act on.
    despite_drafts = forms.BooleanField(required=False)

    def judgement(self) -> Judgement:
        data = self.cleaned_data
        cause = Verdict.Cause.BRIEF if data["brief_at_fault"] else Verdict.Cause.WORKER
        return Judgement(
            kind=Verdict.Kind(data["kind"]),
            note=data["note"],
            edited_text=data["edited_text"],
            cause=Verdict.Cause.WRONG_WORKER if data["wrong_worker"] else cause,
            this_task_only=data["this_task_only"],
        )


class BatchForm(VerdictForm):
    output_id = forms.CharField(required=False)
    kind = forms.ChoiceField(
        choices=Verdict.Kind.choices, error_messages={"required": "Choose Approve or Reject."}
    )

    def judgement(self) -> Judgement:
        """Build the judgement. Both buttons send one form, whose reason and options belong to Reject."""
        judgement = super().judgement()
        if judgement.kind == Verdict.Kind.REJECT:
            return judgement
        return Judgement(judgement.kind, edited_text=judgement.edited_text)


class WaitLimitForm(EditForm):
    UNITS = {"minutes": 1, "hours": 60, "days": 24 * 60}

    amount = forms.IntegerField(label="Limit", required=False)
    unit = forms.ChoiceField(choices=[(unit, unit) for unit in UNITS])

    def minutes(self) -> int | None:
        if not self.is_valid():
            raise Refused("Give a whole number of minutes, hours or days.")
        amount: int | None = self.cleaned_data["amount"]
        return None if amount is None else amount * self.UNITS[self.cleaned_data["unit"]]

    @classmethod
    def in_units(cls, minutes: int | None) -> tuple[int | None, str]:
        if minutes is None:
            return None, "hours"
        unit = next(unit for unit, size in reversed(cls.UNITS.items()) if minutes % size == 0)
        return minutes // cls.UNITS[unit], unit
