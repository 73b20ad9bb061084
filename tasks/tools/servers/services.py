"""An admin attaches an MCP server to a workspace, changes it or removes it."""

import json
import re
import shlex
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.addresses import checked_link
from foundation.database.versions import VersionCheck, any_version
from foundation.encryption import encrypt
from foundation.errors import NotAllowed, NotFound, Refused, checked_text
from foundation.ids import new_id
from foundation.signals import wake
from tasks.tools.services import apply_mode
from workspaces.models import Workspace, lock_workspace
from workspaces.tools.models import ServerTool, ToolMode, ToolServer

USUAL_SECONDS = 60
MOST_SECONDS = 600
COMMAND = 4000
# No underscore, so that the names of two servers' tools can never be the same.
_NAME = re.compile(r"[a-z][a-z0-9-]{0,23}")
CHARACTERS = 20_000
_HEADER = re.compile(r"([A-Za-z0-9_-]{1,100})[ \t]*:[ \t]*([ -~]+)")
_VARIABLE = re.compile(r"(?:export +)?([A-Za-z_][A-Za-z0-9_]{0,99})[ \t]*=[ \t]*(.*)")
_OURS = ("host", "content-length", "content-type", "transfer-encoding", "accept-encoding", "mcp-session-id")


@dataclass(frozen=True)
class ServerSettings:
    """How to reach a server. In a change, an empty address and empty secrets mean the stored ones."""

    command: str = ""
    url: str = field(default="", repr=False)
    # One a line: "Header: value" for an address, or "NAME=value" for a command.
    secrets: str = field(default="", repr=False)
    drops_secrets: bool = False
    timeout_seconds: int = USUAL_SECONDS


def require_right(workspace_id: str, by: Actor, *, is_command: bool) -> None:
    by.require(Role.ADMIN, workspace_id)
    by.require_person()
    if is_command and not by.is_account_admin:
        raise NotAllowed("A command runs code on the host, so it needs an admin who has every workspace.")


@transaction.atomic
def attach_server(workspace: Workspace, name: str, settings: ServerSettings, *, by: Actor) -> ToolServer:
    require_right(workspace.id, by, is_command=bool(settings.command.strip()))
    lock_workspace(workspace.id)
    if not _NAME.fullmatch(name := name.strip().lower()):
        raise Refused("Use up to 24 letters, digits and hyphens, starting with a letter.", field="name")
    if workspace.tool_servers.filter(name=name).exists():
        raise Refused(f"{workspace} has a server called {name} already.", field="name")
    if workspace.tool_servers.count() >= limits.TOOL_SERVERS:
        raise Refused(f"A workspace can have {limits.TOOL_SERVERS} servers. Remove one first.")
    server = ToolServer(workspace=workspace, name=name, **by.signature)
    _apply(server, settings, by)
    audit(by, "attach_server", workspace.id, server=name)
    return server


@transaction.atomic
def change_server(
    server: ToolServer, settings: ServerSettings, *, by: Actor, check: VersionCheck = any_version
) -> None:
    _lock(server, by)
    require_right(server.workspace_id, by, is_command=bool(server.command or settings.command.strip()))
    check()
    _apply(server, settings, by)
    audit(by, "change_server", server.workspace_id, server=server.name)


@transaction.atomic
def list_again(server: ToolServer, *, by: Actor) -> None:
    _lock(server, by)
    _save_and_list(server)
    audit(by, "list_server_tools", server.workspace_id, server=server.name)


@transaction.atomic
def remove_server(server: ToolServer, *, by: Actor) -> None:
    _lock(server, by)
    apply_mode(server.workspace, list(server.tools.values_list("name", flat=True)), ToolMode.DENY, by=by)
    audit(by, "remove_server", server.workspace_id, server=server.name)
    server.delete()


def copy_servers(source: Workspace, target: Workspace, *, by: Actor) -> None:
    """Copy a workspace's servers to a new one that takes over part of its work."""
    for server in source.tool_servers.all():
        require_right(target.id, by, is_command=bool(server.command))
        tools = list(server.tools.all())
        server.id, server.workspace = new_id(), target
        server.save(force_insert=True)
        for tool in tools:
            tool.pk, tool.server = None, server
        ServerTool.objects.bulk_create(tools)
        audit(by, "attach_server", target.id, server=server.name)


def _lock(server: ToolServer, by: Actor) -> None:
    by.require(Role.ADMIN, server.workspace_id)
    lock_workspace(server.workspace_id)
    try:
        server.refresh_from_db()
    except ToolServer.DoesNotExist:
        raise NotFound("This server has been removed.") from None


def _apply(server: ToolServer, settings: ServerSettings, by: Actor) -> None:
    if not 1 <= settings.timeout_seconds <= MOST_SECONDS:
        raise Refused(f"The time limit must be from 1 to {MOST_SECONDS} seconds.", field="timeout_seconds")
    server.timeout_seconds, origin = settings.timeout_seconds, server.origin
    _point(server, settings, by)
    if settings.secrets.strip() or settings.drops_secrets:
        secrets = read_secrets(settings.secrets, is_command=bool(server.command))
        server.encrypted_secrets = encrypt(json.dumps(secrets) if secrets else "")
        server.secret_names = list(secrets)
    elif server.secret_names and server.origin != origin:
        # Otherwise an admin could have somebody else's key sent to a server of their own.
        raise Refused("Stored secrets are not sent to another host. Enter them again.", field="secrets")
    _save_and_list(server)


def _point(server: ToolServer, settings: ServerSettings, by: Actor) -> None:
    command, url = checked_text(settings.command, "command", COMMAND, required=False), settings.url.strip()
    if (command and url) or not (command or url or server.origin):
        raise Refused("Give either an address or a command.", field="url")
    if command:
        _check_command(command)
        server.command, server.origin, server.encrypted_url = command, "", ""
    elif url:
        parts = urlsplit(url := checked_link(url, "url"))
        server.command, server.encrypted_url = "", encrypt(url)
        server.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
        server.may_be_private = by.is_account_admin


def _check_command(command: str) -> None:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Refused(f"The command cannot be read: {str(error).lower()}.", field="command") from None
    if not words[0]:
        raise Refused("The command must begin with a program.", field="command")
    if re.match(r"\w+=", words[0]):
        raise Refused("Put variables among the secrets, not before the program.", field="command")


def _save_and_list(server: ToolServer) -> None:
    server.state, server.state_note, server.listing = ToolServer.State.LISTING, "", server.listing + 1
    server.save()
    ToolServer.objects.filter(pk=server.pk).update(list_at=Now())
    wake("list_tools")


def read_secrets(text: str, *, is_command: bool) -> dict[str, str]:
    """Read the headers or the variables that an admin typed. No message repeats any of it."""
    secrets = {}
    for number, line in enumerate(checked_text(text, "secrets", CHARACTERS, required=False).split("\n"), 1):
        if not line.strip():
            continue
        if not (match := (_VARIABLE if is_command else _HEADER).fullmatch(line.strip())):
            form = "NAME=value" if is_command else "Header: value, in ASCII"
            raise Refused(f"Write line {number} like {form}.", field="secrets")
        name, value = match.groups()
        if not is_command and name.lower() in _OURS:
            raise Refused(f"AgentRQ sets the header on line {number} itself.", field="secrets")
        is_quoted = is_command and len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        secrets[name] = value[1:-1] if is_quoted else value
    return secrets
