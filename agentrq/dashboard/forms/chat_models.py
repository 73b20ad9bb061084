from django import forms

from foundation.llm.catalog import ServerSettings
from foundation.llm.presets import PRESETS


def _price(label: str) -> forms.DecimalField:
    return forms.DecimalField(label=label, required=False, min_value=0, max_digits=10, decimal_places=4)


class PricesForm(forms.Form):
    input_price = _price("Input, US$ per million tokens")
    output_price = _price("Output, US$ per million tokens")


class ServerModelForm(PricesForm):
    preset = forms.ChoiceField(label="Provider", choices=[(key, p.label) for key, p in PRESETS.items()])
    name = forms.CharField(label="Model", max_length=500, help_text="Its name as the provider spells it.")
    api_key = forms.CharField(
        label="API key",
        required=False,
        max_length=4000,
        help_text="Stored encrypted, and never shown again. Leave it empty for a server that needs none.",
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )
    base_url = forms.CharField(
        label="Address",
        required=False,
        max_length=500,
        help_text="Leave it empty for the provider's usual one.",
    )

    def settings(self) -> ServerSettings:
        return ServerSettings(**self.cleaned_data)


class LocalModelForm(forms.Form):
    local_name = forms.CharField(
        label="Another GGUF model",
        max_length=500,
        help_text="A hub name (owner/repo, owner/repo:Q5_K_M or a link), or a .gguf file on the server.",
    )
