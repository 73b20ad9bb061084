"""`agentrq token`: works beside a running server, and before anybody has an account."""

import sys

from agentrq.cli.startup import prepare_database
from agentrq.cli.workspaces import workspace_with
from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import Refused
from foundation.text import storable
from workspaces.models import Token
from workspaces.tokens import create_token, revoke_token


def create(
    workspace_name: str | None, supervisor: bool, name: str, read_only: bool, submit_only: bool
) -> None:
    if supervisor == (submit_only or workspace_name is not None):
        raise Refused("Choose --supervisor, --workspace NAME, or --submit-only with or without --workspace.")
    prepare_database()
    workspace = None if workspace_name is None else workspace_with(workspace_name)
    print(create_token(name, workspace, by=COMMAND_LINE, is_read_only=read_only, is_submit_only=submit_only))
    if workspace and not (workspace.is_external or submit_only):
        print(f"The built-in agent runs {workspace}. Switch that on its Connect tab.", file=sys.stderr)


def list_tokens() -> None:
    prepare_database()
    for token in Token.objects.filter(revoked_at=None):
        opens = token.workspace_id or ("supervisor, read-only" if token.is_read_only else "supervisor")
        if token.is_submit_only:
            opens = f"{token.workspace_id or 'any workspace'}, submit-only"
        print(token.id, opens, token.name, sep="\t")


def revoke(token_id: str) -> None:
    prepare_database()
    token = Token.objects.filter(pk=storable(token_id)).first()
    if token is None:
        # Not quoted, since it may be the token itself.
        raise Refused("There is no token with that id. `agentrq token list` shows the ids.")
    revoke_token(token, by=COMMAND_LINE)
