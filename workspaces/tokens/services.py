"""Making, recognising and revoking the tokens of outside agents."""

from django.db import transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit, hash_secret, new_secret
from foundation.errors import Refused, checked_text
from workspaces.models import Workspace, lock_workspace
from workspaces.queries import token_with_hash
from workspaces.tokens.models import Token

# So that people and secret scanners can tell what it is.
PREFIX = "arq_"


@transaction.atomic
def create_token(
    name: str,
    workspace: Workspace | None,
    *,
    by: Actor,
    is_read_only: bool = False,
    is_submit_only: bool = False,
) -> str:
    """Create a token and return its secret, which cannot be had again."""
    _require_right(by, workspace.id if workspace else None)
    if is_read_only and (workspace or is_submit_only):
        raise Refused("Only a supervisor token can be read-only.")
    secret = PREFIX + new_secret()
    token = Token.objects.create(
        name=" ".join(checked_text(name, "name", limits.NAME).split()),
        workspace=workspace,
        secret_hash=hash_secret(secret),
        is_read_only=is_read_only,
        is_submit_only=is_submit_only,
        **by.signature,
    )
    rights = {"is_read_only": is_read_only, "is_submit_only": is_submit_only}
    audit(by, "create_token", token.id, workspace=token.workspace_id, **rights)
    return secret


@transaction.atomic
def revoke_token(token: Token, *, by: Actor) -> None:
    """Revoke a token. Its streams end at their next poll, and the sweep puts its tasks back in the inbox."""
    _require_right(by, token.workspace_id)
    if token.workspace_id:
        lock_workspace(token.workspace_id)
    Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())
    token.sessions.update(is_closed=True, present_until=None, stream_until=None)
    audit(by, "revoke_token", token.id)


def find_token(secret: str, workspace_id: str | None) -> Token | None:
    """Find the token with this secret, if it was made for this MCP endpoint."""
    token = token_with(secret)
    return token if token and token.workspace_id == workspace_id and not token.is_submit_only else None


def token_with(secret: str) -> Token | None:
    return token_with_hash(hash_secret(secret)).first()


def _require_right(by: Actor, workspace_id: str | None) -> None:
    by.require_person()
    if workspace_id:
        by.require(Role.ADMIN, workspace_id)
    else:
        by.require_account_admin()
