"""The forms of a new token."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from foundation import limits
from workspaces.models import Workspace
from workspaces.tokens.models import Token


class TokenForm(forms.Form):
    name = forms.CharField(
        label="Name of the agent",
        max_length=limits.NAME,
        help_text="Its acts are shown under this name. Give each agent a token of its own.",
    )
    is_read_only = forms.BooleanField(
        label="Read-only: it can look at everything, and change nothing", required=False
    )

    def __init__(self, data: Any, in_force: QuerySet[Token]) -> None:
        super().__init__(data)
        self._in_force = in_force

    def clean_name(self) -> str:
        """Refuse a name in use. Acts are shown under it, so two such tokens could not be told apart."""
        name = " ".join(self.cleaned_data["name"].split())
        if self._in_force.filter(name=name).exists():
            raise forms.ValidationError(
                f"{name} has a token already, which cannot be shown again. Revoke it, or choose another name."
            )
        return name


class SubmitTokenForm(TokenForm):
    name = forms.CharField(
        label="Name",
        max_length=limits.NAME,
        help_text="What it submits is shown under this name, such as CI.",
    )
    is_read_only = None  # type: ignore[assignment]
    workspace = forms.ModelChoiceField(
        Workspace.objects.lasting(), label="It may submit to", required=False, empty_label="Any workspace"
    )
