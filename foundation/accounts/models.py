"""People, their one-time links, and the audit log."""

import hashlib
import secrets
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models
from django.utils import timezone

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.database.prepared import prepared
from foundation.ids import Identified, IdField


class PersonManager(UserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return super().get_by_natural_key(User.normalize_username(username or ""))

    def create_superuser(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        return super().create_superuser(username, email, password, role=Role.ADMIN, **fields)

    def account_admins(self) -> "models.QuerySet[User]":
        """Select those who can log in and manage the whole account."""
        admins = self.filter(role=Role.ADMIN, is_active=True, sees_all_workspaces=True)
        return admins.exclude(password__startswith="!")

    def get(self, *conditions: Any, **lookups: Any) -> "User":
        """Find a user, by a prepared query if by key: Django asks so in every request, polls included."""
        if not conditions and lookups.keys() == {"pk"}:
            return _with_id(lookups["pk"]).get()
        return super().get(*conditions, **lookups)


class User(Identified, AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    sees_all_workspaces = models.BooleanField(default=True)

    objects: ClassVar[PersonManager] = PersonManager()

    @classmethod
    def normalize_username(cls, username: Any) -> Any:
        return super().normalize_username(username).lower() if isinstance(username, str) else username


class AccessLink(models.Model):
    """A one-time link that sets a person's password or, without a person, creates the first admin."""

    secret_hash = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, null=True, on_delete=models.CASCADE, related_name="access_links")
    expires_at = models.DateTimeField()


class Signed(models.Model):
    """A row that says who made it and when. The name is a copy, so that it outlives its owner."""

    by_kind = models.CharField(max_length=16, choices=ActorKind)
    by_id = IdField(blank=True)
    by_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def signer(self) -> Actor:
        """Its author, for signing what follows from this row. It carries no rights."""
        return Actor(ActorKind(self.by_kind), self.by_name, Role.VIEWER, self.by_id, frozenset())


class AuditLine(Signed):
    """Who changed what. It holds ids and settings, never a task's or a lesson's text."""

    action = models.CharField(max_length=40)
    subject_id = IdField(blank=True)
    detail = models.JSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["action", "-id"], name="audit_by_action"),
            models.Index(fields=["subject_id", "-id"], name="audit_by_subject"),
            models.Index(fields=["by_name", "-id"], name="audit_by_actor"),
        ]


@prepared
def _with_id(user_id: str) -> models.QuerySet[User]:
    return User.objects.filter(pk=user_id)


def audit(by: Actor, action: str, subject_id: str, **detail: object) -> None:
    AuditLine.objects.create(action=action, subject_id=subject_id, detail=detail, **by.signature)


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    # A random 256-bit secret needs neither salt nor stretching.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
