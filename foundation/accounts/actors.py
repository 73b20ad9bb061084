"""Who is acting, and what they may do."""

from dataclasses import dataclass
from typing import TypedDict

from django.db import models

from foundation.errors import NotAllowed


class Role(models.TextChoices):
    """What somebody may do. Each role includes those before it."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class ActorKind(models.TextChoices):
    PERSON = "person"
    SUPERVISOR = "supervisor"
    WORKER = "worker"
    SUBMITTER = "submitter"
    SYSTEM = "system"


class Signature(TypedDict):
    by_kind: str
    by_id: str
    by_name: str


@dataclass(frozen=True)
class Actor:
    kind: ActorKind
    name: str
    role: Role
    id: str = ""
    # None means every workspace.
    workspace_ids: frozenset[str] | None = None

    @property
    def is_reviewer(self) -> bool:
        return self.has_role(Role.REVIEWER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)

    @property
    def is_account_admin(self) -> bool:
        return self.is_admin and self.workspace_ids is None

    @property
    def signature(self) -> Signature:
        return {"by_kind": self.kind, "by_id": self.id, "by_name": self.name}

    def has_role(self, role: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    def scope(self, field: str = "workspace_id") -> models.Q:
        """Select the rows whose workspace this actor sees."""
        if self.workspace_ids is None:
            return models.Q()
        # Django writes no SQL for an empty list, and a prepared total needs some to give its zero.
        return models.Q(**{f"{field}__in": self.workspace_ids or ["none"]})

    def require(self, role: Role, workspace_id: str) -> None:
        if self.workspace_ids is not None and workspace_id not in self.workspace_ids:
            raise NotAllowed("You have no access to this workspace.")
        if not self.has_role(role):
            raise NotAllowed(f"This needs the {role} role, and yours is {self.role}.")

    def require_person(self) -> None:
        """Refuse an agent, whatever its role. None may set keys, grant tools, or manage people or tokens."""
        if self.kind not in (ActorKind.PERSON, ActorKind.SYSTEM):
            raise NotAllowed("Only a person can do this.")

    def require_owner(self) -> None:
        self.require_person()
        self.require_account_admin()

    def require_account_admin(self) -> None:
        if not self.is_account_admin:
            raise NotAllowed("This needs an admin who has access to every workspace.")


SYSTEM = Actor(ActorKind.SYSTEM, "AgentRQ", Role.ADMIN)
SUPERVISOR = Actor(ActorKind.SUPERVISOR, "Supervisor", Role.ADMIN, "supervisor")
COMMAND_LINE = Actor(ActorKind.SYSTEM, "Command line", Role.ADMIN)
