"""What webhooks and channels for notices share. Work leaves by them, so only an owner sets them up."""

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck
from foundation.encryption import encrypt
from foundation.errors import Refused, checked_text
from foundation.llm.types import Json
from integrations.destinations.models import Channel, Webhook
from workspaces.needs.models import Need

MOST_OF_A_KIND = 50
Destination = Webhook | Channel


def store(target: Destination, given: Json, fields: list[str], *, by: Actor, check: VersionCheck) -> None:
    """Save what all destinations have, and `fields`. It leaves alone what the sender is writing.

    An empty `url` keeps the one that is stored.
    """
    rows, url = type(target).objects, given["url"].strip()
    target.name = " ".join(checked_text(given["name"], "name", limits.NAME).split())
    target.origin = given["origin"].rstrip("/")
    target.encrypted_url = encrypt(url) or target.encrypted_url
    if not target.encrypted_url:
        raise Refused("The address cannot be empty.", field="url")
    if target._state.adding:
        if rows.count() >= MOST_OF_A_KIND:
            raise Refused(f"There are {MOST_OF_A_KIND} of these already. Delete one first.")
        target.by_kind, target.by_id, target.by_name = by.kind, by.id, by.name
        target.save()
    else:
        if not rows.select_for_update(no_key=True).filter(pk=target.pk):
            raise Refused("It has just been deleted.")
        check()
        target.save(update_fields=["name", "origin", "encrypted_url", "destination", *fields])
        if url:
            note_problem(target, "")
    target.workspaces.set(given["workspaces"])
    audit(by, f"save_{_kind_of(target)}", target.id, destination=target.destination)


@transaction.atomic
def set_paused(target: Destination, is_paused: bool, *, by: Actor) -> None:
    """Pause or resume a destination. What it would have sent in the meantime waits."""
    by.require_owner()
    type(target).objects.filter(pk=target.pk).update(is_paused=is_paused)
    note_problem(target, "")
    audit(by, f"{'pause' if is_paused else 'resume'}_{_kind_of(target)}", target.id)


@transaction.atomic
def delete_destination(target: Destination, *, by: Actor) -> None:
    by.require_owner()
    note_problem(target, "")
    audit(by, f"delete_{_kind_of(target)}", target.id)
    target.delete()


@transaction.atomic
def note_problem(target: Destination, problem: str, *, needs_a_person: bool = False) -> None:
    is_there = type(target).objects.filter(pk=target.pk).update(problem=problem)
    if not problem:
        Need.objects.filter(subject_id=target.id).delete()
    elif is_there and needs_a_person:
        Need.objects.get_or_create(subject_id=target.id, kind=_kind_of(target), role=Role.ADMIN)


def _kind_of(target: Destination) -> Need.Kind:
    return Need.Kind.WEBHOOK if isinstance(target, Webhook) else Need.Kind.CHANNEL
