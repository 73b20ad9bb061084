"""A link that shows one request to somebody without an account."""

from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.accounts.secrets import hash_secret, new_secret
from supervision.models import Request
from supervision.requests.lifecycle import changing, require_in_charge, require_reviewer


def share_request(request: Request, *, by: Actor) -> str:
    """Returns the link's secret, which cannot be had again. An earlier link stops working."""
    secret = new_secret()
    _set_link(request, hash_secret(secret), by)
    return secret


def revoke_link(request: Request, *, by: Actor) -> None:
    _set_link(request, "", by)


def find_shared(secret: str) -> Request | None:
    return Request.objects.exclude(share_hash="").filter(share_hash=hash_secret(secret)).first()


def _set_link(request: Request, secret_hash: str, by: Actor) -> None:
    by.require_person()
    require_reviewer(request, by)
    require_in_charge(request, by)
    with changing(request):
        request.share_hash = secret_hash
        audit(by, "share_request" if secret_hash else "revoke_link", request.id)
