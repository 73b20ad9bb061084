"""Adding people, and the one-time links through which they set a password."""

from datetime import timedelta
from typing import Any

from axes.utils import reset as reset_throttle
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.http import HttpRequest
from django.utils import timezone

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import AccessLink, User, audit, hash_secret, new_secret
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused

LINK_LIFETIME = timedelta(days=7)
LINK_GONE = "This link has been used or has expired. Ask an admin for a new one."


def issue_setup_link() -> str | None:
    """Return the secret of a link that creates the first admin, if there is none yet."""
    return None if User.objects.account_admins().exists() else _issue_link(None)


@transaction.atomic
def add_person(username: str, *, by: Actor, role: Role) -> User:
    """Add a person, who cannot log in before following a link from `issue_password_link`."""
    by.require_owner()
    user = _create_user(username, role)
    audit(by, "add_person", user.id, role=role)
    return user


@transaction.atomic
def issue_password_link(user: User, *, by: Actor) -> str:
    by.require_owner()
    if not user.is_active:
        raise Refused(f"{user.username} is deactivated. Reactivate them first.")
    user.access_links.all().delete()
    audit(by, "issue_password_link", user.id)
    return _issue_link(user)


def find_link(secret: str) -> AccessLink | None:
    link = AccessLink.objects.filter(secret_hash=hash_secret(secret), expires_at__gt=timezone.now()).first()
    if link is None:
        return None
    is_usable = link.user.is_active if link.user else not User.objects.account_admins().exists()
    return link if is_usable else None


@transaction.atomic
def redeem_link(link: AccessLink, *, password: str, username: str = "") -> User:
    # Of two people who follow links at once, only one deletes any.
    deleted, _ = AccessLink.objects.filter(user=link.user).delete()
    if not deleted:
        raise Refused(LINK_GONE)
    user = link.user or _create_user(username, Role.ADMIN)
    set_password(user, password, by=Actor(ActorKind.PERSON, user.username, Role(user.role), user.id))
    return user


@transaction.atomic
def set_password(user: User, password: str, *, by: Actor) -> None:
    """Set a password, and end the person's other logins, their unused links and any lock-out."""
    if by.id != user.id:
        by.require_owner()
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Refused(" ".join(error.messages), field="password") from None
    user.set_password(password)
    user.save(update_fields=["password"])
    user.access_links.all().delete()
    reset_throttle(username=user.username)
    audit(by, "set_password", user.id)


@transaction.atomic
def change_person(
    user: User,
    *,
    by: Actor,
    role: Role,
    sees_all_workspaces: bool,
    is_active: bool,
    check: VersionCheck = any_version,
) -> None:
    by.require_owner()
    # Locked, so that two admins cannot demote each other at once.
    admins = list(User.objects.account_admins().select_for_update().order_by("id"))
    check()
    if admins == [user] and not (role == Role.ADMIN and sees_all_workspaces and is_active):
        raise Refused("Somebody must remain an active admin of every workspace.")
    if not (is_active and user.is_active):
        _shut_out(user)
    user.role, user.sees_all_workspaces, user.is_active = role, sees_all_workspaces, is_active
    user.save(update_fields=["role", "sees_all_workspaces", "is_active"])
    audit(by, "change_person", user.id, role=role, sees_all=sees_all_workspaces, is_active=is_active)


def throttled_username(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Name the account that a login attempt counts against, however it is capitalised."""
    typed = (credentials or {}).get("username") or request.POST.get("username", "")
    return str(User.normalize_username(typed.strip()[:150]))


def _shut_out(user: User) -> None:
    """End a person's logins and links. Django only ignores them, so reactivation would revive them."""
    user.access_links.all().delete()
    sessions = Session.objects.filter(expire_date__gt=timezone.now())
    keys = [each.pk for each in sessions.iterator() if each.get_decoded().get(SESSION_KEY) == user.id]
    Session.objects.filter(pk__in=keys).delete()


def _issue_link(user: User | None) -> str:
    secret = new_secret()
    expires_at = timezone.now() + LINK_LIFETIME
    AccessLink.objects.create(secret_hash=hash_secret(secret), user=user, expires_at=expires_at)
    return secret


def _create_user(username: str, role: Role) -> User:
    user = User(username=User.normalize_username(username.strip()), role=role)
    user.set_unusable_password()
    try:
        user.full_clean()
        user.save(force_insert=True)
    except ValidationError as error:
        raise Refused(" ".join(error.messages), field="username") from None
    except IntegrityError:
        raise Refused("A user with that username already exists.", field="username") from None
    return user
