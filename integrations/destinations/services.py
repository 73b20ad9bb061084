"""What webhooks and channels for notices share. Work leaves by them, so only an owner sets them up."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck
from foundation.encryption import encrypt
from foundation.errors import Refused, checked_text
from integrations.destinations.models import Channel, Webhook
from workspaces.models import Need, Workspace

MOST_OF_A_KIND = 50


@dataclass(frozen=True)
class OutletSettings:
    name: str
    # Empty keeps the one that is stored.
    url: str
    workspaces: Collection[Workspace]
    origin: str


def store(
    outlet: Webhook | Channel, settings: OutletSettings, fields: list[str], *, by: Actor, check: VersionCheck
) -> None:
    """Saves the settings and `fields`, and leaves alone what the sender is writing."""
    outlet.name = " ".join(checked_text(settings.name, "name", limits.NAME).split())
    outlet.origin = settings.origin.rstrip("/")
    outlet.encrypted_url = encrypt(settings.url.strip()) or outlet.encrypted_url
    if not outlet.encrypted_url:
        raise Refused("The address cannot be empty.", field="url")
    if outlet._state.adding:
        if type(outlet).objects.count() >= MOST_OF_A_KIND:
            raise Refused(f"There are {MOST_OF_A_KIND} of these already. Delete one first.")
        outlet.by_kind, outlet.by_id, outlet.by_name = by.kind, by.id, by.name
        outlet.save()
    else:
        if not type(outlet).objects.select_for_update(no_key=True).filter(pk=outlet.pk):
            raise Refused("It has just been deleted.")
        check()
        outlet.save(update_fields=["name", "origin", "encrypted_url", "destination", *fields])
        if settings.url.strip():
            note_problem(outlet, "")
    outlet.workspaces.set(settings.workspaces)
    audit(by, f"save_{_kind_of(outlet)}", outlet.id, destination=outlet.destination)


@transaction.atomic
def set_paused(outlet: Webhook | Channel, is_paused: bool, *, by: Actor) -> None:
    """What it would have sent in the meantime waits."""
    by.require_owner()
    type(outlet).objects.filter(pk=outlet.pk).update(is_paused=is_paused)
    note_problem(outlet, "")
    audit(by, f"{'pause' if is_paused else 'resume'}_{_kind_of(outlet)}", outlet.id)


@transaction.atomic
def delete_outlet(outlet: Webhook | Channel, *, by: Actor) -> None:
    by.require_owner()
    note_problem(outlet, "")
    audit(by, f"delete_{_kind_of(outlet)}", outlet.id)
    outlet.delete()


@transaction.atomic
def note_problem(outlet: Webhook | Channel, problem: str, *, needs_a_person: bool = False) -> None:
    is_there = type(outlet).objects.filter(pk=outlet.pk).update(problem=problem)
    if not problem:
        Need.objects.filter(subject_id=outlet.id).delete()
    elif is_there and needs_a_person:
        Need.objects.get_or_create(subject_id=outlet.id, kind=_kind_of(outlet), role=Role.ADMIN)


def _kind_of(outlet: Webhook | Channel) -> Need.Kind:
    return Need.Kind.WEBHOOK if isinstance(outlet, Webhook) else Need.Kind.CHANNEL
