"""The forms of a model and of a budget's limits."""

from collections.abc import Sequence
from typing import Any

from django import forms

from foundation.llm.budgets.amounts import Limits
from foundation.llm.models import ChatModel, Duty, ModelCall
from foundation.llm.servers import PRESETS
from foundation.llm.services import DUTIES, Prices, ServerSettings
from foundation.pages.forms import EditForm

Purpose = ModelCall.Purpose
_DUTY_HINTS = {
    Purpose.ROUTING: "Chooses a workspace when the embeddings are unsure. A small, quick model will do.",
    Purpose.PLANNING: "Splits a request into steps and writes their briefs. Use your strongest.",
    Purpose.JUDGING: "Checks outputs where a workspace asks for that, even one with a model of its own.",
    Purpose.LEARNING: "Turns feedback into lessons. A model chosen here reads the work of every workspace.",
}


def _price(label: str) -> forms.DecimalField:
    return forms.DecimalField(label=label, required=False, min_value=0, max_digits=10, decimal_places=4)


class PricesForm(EditForm):
    input_price = _price("Input, US$ per million tokens")
    output_price = _price("Output, US$ per million tokens")
    cached_price = _price("Cached input, if it costs less")

    def prices(self) -> Prices:
        return Prices(**{name: self.cleaned_data[name] for name in PricesForm.base_fields})


class ServerModelForm(PricesForm):
    preset = forms.ChoiceField(label="Provider", choices=[(key, p.label) for key, p in PRESETS.items()])
    # Without one, the server is asked for its list.
    name = forms.CharField(label="Model", max_length=500, required=False)
    api_key = forms.CharField(
        label="API key",
        required=False,
        max_length=4000,
        help_text="Stored encrypted, and never shown again. Leave it empty for a server that needs none.",
        widget=forms.PasswordInput({"autocomplete": "off", "data-kept": ""}),
    )
    drops_key = forms.BooleanField(label="Remove the stored key", required=False)
    base_url = forms.CharField(
        label="Address",
        required=False,
        max_length=500,
        help_text="Leave it empty for the provider's usual one.",
    )

    secret_fields = ("api_key",)
    listed: Sequence[str] = ()

    def settings(self) -> ServerSettings:
        data = self.cleaned_data
        return ServerSettings(
            data["preset"], data["name"], data["base_url"], data["api_key"], self.prices(), data["drops_key"]
        )


class LocalModelForm(forms.Form):
    local_name = forms.CharField(
        label="Another GGUF model",
        max_length=500,
        help_text="A hub name (owner/repo, owner/repo:Q5_K_M or a link), or a .gguf file on the server.",
    )


class DutiesForm(EditForm):
    def __init__(self, data: Any = None) -> None:
        nobody = dict.fromkeys(purpose.value for purpose in DUTIES)
        super().__init__(data, saved=lambda: nobody | dict(Duty.objects.values_list("purpose", "model_id")))
        for purpose, label in DUTIES.items():
            self.fields[purpose.value] = forms.ModelChoiceField(
                ChatModel.objects.all(),
                label=label,
                required=False,
                empty_label="Each workspace's own model"
                if purpose == Purpose.LEARNING
                else "The default model",
                help_text=_DUTY_HINTS[purpose],
                error_messages={"invalid_choice": f"The model for {label.lower()} has been removed."},
            )

    def choices(self) -> dict[ModelCall.Purpose, ChatModel | None]:
        return {purpose: self.cleaned_data[purpose] for purpose in DUTIES}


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
