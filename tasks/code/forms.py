"""The form of the Code tab."""

import re
from functools import partial
from typing import Any

from django import forms

from foundation.accounts.actors import Actor
from foundation.pages.forms import EditForm
from tasks.code.models import Repository
from tasks.code.remotes import is_on_the_web
from tasks.code.services import SETTINGS, repository_of
from workspaces.models import Workspace

_PLAIN = {"autocomplete": "off", "spellcheck": "false", "autocapitalize": "off"}


class _Address(forms.TextInput):
    """An address that is sent back without any login that was pasted in it."""

    def format_value(self, value: Any) -> str | None:
        return re.sub(r"(?s)^(\s*(?!ssh://[^:@]*@)[\w+]+://).*@", r"\1", value or "") or None


class CodeForm(EditForm):
    url = forms.CharField(
        label="Repository", help_text="The address that you clone from.", widget=_Address(_PLAIN)
    )
    token = forms.CharField(
        required=False,
        help_text="For a private repository, and for pushing. It is stored encrypted, and never shown again.",
        widget=forms.PasswordInput({"autocomplete": "new-password", "data-kept": ""}),
    )
    drops_token = forms.BooleanField(label="Remove the stored token", required=False)
    host = forms.ChoiceField(
        choices=Repository.Host.choices, required=False, help_text="Needed for pull requests and issues."
    )
    after_approval = forms.ChoiceField(
        label="After a person approves a change", choices=Repository.AfterApproval.choices, required=False
    )
    issue_label = forms.CharField(
        label="Issues with this label become tasks", required=False, widget=forms.TextInput(_PLAIN)
    )
    reviews_pull_requests = forms.BooleanField(
        label="New pull requests become reviews to write", required=False
    )
    test_command = forms.CharField(
        required=False,
        help_text=f"{Workspace._meta.get_field('test_command').help_text} It needs no repository here.",
        widget=forms.TextInput(_PLAIN),
    )

    secret_fields = ("token",)

    def __init__(self, data: Any, workspace: Workspace, repository: Repository | None, actor: Actor) -> None:
        super().__init__(data, saved=partial(_values_of, workspace))
        url = self.fields["url"]
        url.help_text += (
            " A path or SSH uses the server's own rights."
            if actor.is_account_admin
            else " It must be public https."
        )
        url.required = bool(repository)
        url.error_messages["required"] = "Give the address. To do without a repository, disconnect it."
        unused = [] if repository else list(SETTINGS)
        if repository and repository.encrypted_token:
            self.fields[
                "token"
            ].help_text = "Leave it empty to keep the stored one, which no other host gets."
        else:
            unused.append("drops_token")
        if repository and not is_on_the_web(repository.url):
            unused += ["issue_label", "reviews_pull_requests"]
        for name in set(unused):
            del self.fields[name]

    def connection(self) -> dict[str, Any]:
        """Return the arguments of `connect_repository`."""
        values = {name: value for name, value in self.cleaned_data.items() if name != "test_command"}
        return values | {"after_approval": values.get("after_approval") or None}


def _values_of(workspace: Workspace) -> dict[str, Any]:
    values = Workspace.objects.values("test_command").get(pk=workspace.pk)
    if not (repository := repository_of(workspace)):
        return {**values, "url": ""}
    settings = {name: getattr(repository, name) for name in SETTINGS}
    return {**values, **settings, "url": repository.url, "token": repository.encrypted_token}
