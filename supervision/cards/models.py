"""Cards, and who may see and confirm one."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import Signed
from foundation.ids import Identified, IdField
from supervision.cards.change import Change, kind_named
from supervision.requests.models import Request
from workspaces.models import Workspace


class Card(Identified, Signed):
    """An exact change that the supervisor has drafted. It is signed by whoever asked for it."""

    class State(models.TextChoices):
        WAITING = "waiting", "To confirm"
        CONFIRMED = "confirmed", "Confirmed"
        DISMISSED = "dismissed", "Dismissed"

    request = models.ForeignKey(Request, on_delete=models.CASCADE, related_name="cards")
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16)
    # The fields of its `Change`.
    data = models.JSONField()
    # The ids of the workspaces that its asker could see; null means all.
    scope = models.JSONField(null=True)
    # The role that it needed when it was drafted, which says who sees it.
    role = models.CharField(max_length=16, choices=Role)
    # Rises with each edit, so that nobody confirms what they have not seen.
    version = models.PositiveIntegerField(default=1)
    edited_by_name = models.CharField(max_length=150, blank=True)

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    decided_by_id = IdField(blank=True)
    decided_by_name = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True)
    # What confirming it made or changed.
    result_path = models.TextField(blank=True)

    class Meta:
        ordering = ["created_at"]

    def get_absolute_url(self) -> str:
        return reverse("card", args=[self.id])

    @cached_property
    def change(self) -> Change:
        return kind_named(self.kind).model_validate(self.data)

    @property
    def title(self) -> str:
        return self.change.title(self.workspace.name if self.workspace else "")

    @property
    def is_waiting(self) -> bool:
        return self.state == self.State.WAITING

    @property
    def is_local(self) -> bool:
        """Whether it can show nothing from beyond its workspace."""
        return bool(self.workspace_id) and (not self.change.has_words or self.scope == [self.workspace_id])

    @property
    def confirmer(self) -> str:
        """Who can confirm it, in words."""
        who = "an admin" if self.change.role(self.workspace) == Role.ADMIN else "a reviewer"
        return f"{who} of {self.workspace if self.is_local else 'every workspace'}"

    def is_visible_to(self, actor: Actor) -> bool:
        is_asker, theirs = actor.id == self.by_id, actor.workspace_ids
        if self.role == Role.ADMIN and not (actor.is_admin or is_asker):
            return False
        if theirs is None or (self.is_local and self.workspace_id in theirs):
            return True
        return is_asker and self.scope is not None and theirs.issuperset(self.scope)

    def is_for(self, actor: Actor) -> bool:
        """Say whether the actor has the right to confirm it now."""
        if actor.kind != ActorKind.PERSON or not self.is_visible_to(actor):
            return False
        role = self.change.role(self.workspace)
        return actor.is_account_admin if role == Role.ADMIN and not self.workspace else actor.has_role(role)

    def may_be_changed_by(self, actor: Actor) -> bool:
        """Say whether the actor may edit or dismiss it: its asker, or whoever may confirm it."""
        is_asker = actor.kind == ActorKind.PERSON and actor.id == self.by_id and actor.is_reviewer
        return self.is_for(actor) or (is_asker and self.is_visible_to(actor))


def cards_of(request: Request, reader: Actor) -> list[Card]:
    cards = request.cards.select_related("workspace") if request.is_talk else ()
    return [card for card in cards if card.is_visible_to(reader)]
