"""The form of an MCP server."""

from typing import Any

from django import forms

from foundation.accounts.actors import Actor
from foundation.pages.forms import EditForm
from tasks.tools.servers.services import MOST_SECONDS, USUAL_SECONDS, ServerSettings
from workspaces.tools.models import ToolServer

_PLAIN = {"autocomplete": "off", "spellcheck": "false", "autocapitalize": "off"}


class _SecretText(forms.Textarea):
    """A text that, like a password, is never sent back. The page's script keeps it through a refusal."""

    def format_value(self, value: Any) -> None:
        return None


class ServerForm(EditForm):
    """Attaches or changes a server. Nothing stored is shown but the command."""

    name = forms.CharField(
        help_text="Such as “github”. Its tools' names begin with it.", widget=forms.TextInput(_PLAIN)
    )
    url = forms.CharField(
        label="Address",
        required=False,
        help_text="Of a server that speaks streamable HTTP, such as https://example.com/mcp.",
        widget=forms.TextInput(_PLAIN),
    )
    command = forms.CharField(
        label="Or a command",
        required=False,
        help_text="It runs on AgentRQ's host, as its user, in an empty folder and without a shell. "
        "Use whole paths, and put keys among the secrets.",
        widget=forms.TextInput(_PLAIN),
    )
    secrets = forms.CharField(
        required=False,
        help_text="One a line: “Authorization: Bearer …” for an address, or “NAME=value” for a command. "
        "They are stored encrypted, and never shown again.",
        widget=_SecretText({"rows": 3, "data-kept": "", **_PLAIN}),
    )
    drops_secrets = forms.BooleanField(label="Remove the stored secrets", required=False)
    timeout_seconds = forms.IntegerField(
        label="Time limit of a call, in seconds", initial=USUAL_SECONDS, min_value=1, max_value=MOST_SECONDS
    )

    secret_fields = ("url", "secrets")

    def __init__(self, data: Any, actor: Actor, server: ToolServer | None = None) -> None:
        super().__init__(data, saved=(lambda: _values_of(server)) if server else None)
        if not actor.is_account_admin:
            self.fields["url"].help_text += " It must be public."
            del self.fields["command"]
        if server:
            del self.fields["name"]
        if server and server.origin:
            self.fields["url"].help_text += f" Leave it empty to keep the one at {server.origin}."
        if server and server.secret_names:
            self.fields["secrets"].help_text += f" Leave this empty to keep {', '.join(server.secret_names)}."
        else:
            del self.fields["drops_secrets"]

    def settings(self) -> ServerSettings:
        # A command from somebody who was not offered the field is refused, not ignored.
        values = {"command": self.data.get("command", "")} | self.cleaned_data
        return ServerSettings(**{name: value for name, value in values.items() if name != "name"})


def _values_of(server: ToolServer) -> dict[str, Any]:
    return {
        "command": server.command,
        "timeout_seconds": server.timeout_seconds,
        "url": server.encrypted_url,
        "secrets": server.encrypted_secrets,
    }
