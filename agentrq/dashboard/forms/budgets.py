from django import forms

from foundation.llm.budgets import Limits
from foundation.pages.forms import EditForm


class LimitsForm(EditForm):
    token_limit = forms.IntegerField(
        label="Limit in tokens",
        required=False,
        min_value=0,
        error_messages={
            "invalid": "A limit on tokens must be a whole number.",
            "min_value": "A limit on tokens cannot be negative.",
        },
    )
    dollar_limit = forms.DecimalField(
        label="Limit in US$",
        required=False,
        min_value=0,
        error_messages={
            "invalid": "A limit on money must be a number, such as 2.50.",
            "min_value": "A limit on money cannot be negative.",
        },
    )

    def limits(self) -> Limits:
        return Limits(self.cleaned_data["token_limit"], self.cleaned_data["dollar_limit"])
