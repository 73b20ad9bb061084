from django import forms

from foundation import limits
from foundation.pages.forms import EditForm, long_text
from supervision.routing.threshold import DEFAULT, LOWEST


class ThresholdForm(EditForm):
    percent = forms.FloatField(
        label="Route without asking from this confidence (%)",
        min_value=round(100 * LOWEST),
        max_value=100,
        help_text=f"Below it the routing model is asked, and then a person. The default is {DEFAULT:.0%}; "
        "at 100% a person routes everything.",
    )


class TrialForm(forms.Form):
    text = long_text("Request", limits.BRIEF, rows=3, help_text="No model is called and nothing is saved.")
