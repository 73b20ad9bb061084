"""Drafts a card, and lets a person edit, dismiss or confirm it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import NotAllowed, Refused
from supervision.cards.change import Change
from supervision.cards.models import Card
from supervision.proposals.models import changing_the_team
from supervision.requests.lifecycle import changing
from supervision.talk.tools import Asker, Draft
from workspaces.models import lock_workspace
from workspaces.needs.models import Need


def draft(asker: Asker, change: Change) -> Draft:
    """Check a change and make its card, which is stored only with the reply."""
    actor = asker.actor
    change = change.checked(actor)
    card = Card(
        request=asker.request,
        workspace_id=change.workspace_id or None,
        kind=change.kind,
        data=change.model_dump(mode="json"),
        scope=None if actor.workspace_ids is None else sorted(actor.workspace_ids),
        **actor.signature,
    )
    card.role = change.role(card.workspace)
    is_theirs = card.is_for(actor)
    summary = change.summary(card.workspace.name if card.workspace else "")
    text = f"{summary}, if {'you confirm' if is_theirs else f'{card.confirmer} confirms'} it."
    quotes = tuple(filter(None, (*change.source_ids, change.workspace_id)))
    return Draft(text, partial(_store, card, is_theirs), quotes)


def _store(card: Card, is_for_asker: bool) -> None:
    card.save()
    if not is_for_asker:
        workspace = card.workspace if card.is_local else None
        if workspace:
            lock_workspace(workspace.id)
        Need.objects.create(kind=Need.Kind.CARD, subject_id=card.id, workspace=workspace, role=card.role)


def confirm_card(card: Card, *, by: Actor, version: int) -> None:
    """Make the change as this person, once. `version` is that of the card as they saw it."""
    with _changing(card):
        if not card.is_for(by):
            raise NotAllowed(f"Only a person who is {card.confirmer} can confirm this.")
        if (card.state, card.decided_by_id) == (Card.State.CONFIRMED, by.id):
            return  # A double click.
        _require_waiting(card)
        if version != card.version:
            raise Refused("Nothing was changed. The card has been edited since you saw it. Read it again.")
        try:
            if card.change.checked(by) != card.change:
                advice = " Edit the card to bring it up to date." if card.change.editable else ""
                raise Refused(card.change.outdated + advice)
            card.result_path = card.change.apply(by)
        except Refused as refusal:
            raise Refused(f"Nothing was changed. {refusal}") from None
        _decide(card, Card.State.CONFIRMED, by, "confirm_card")


def dismiss_card(card: Card, *, by: Actor) -> None:
    with _changing(card):
        require_may_change(card, by)
        if card.state != Card.State.DISMISSED:
            _require_waiting(card)
            _decide(card, Card.State.DISMISSED, by, "dismiss_card")


def edit_card(card: Card, values: Mapping[str, Any], *, by: Actor, check: VersionCheck = any_version) -> None:
    """Give new values to a card's editable fields. It then rests on the team as that is now."""
    with _changing(card):
        require_may_change(card, by)
        _require_waiting(card)
        check()
        edited = card.change.having(**{name: values[name] for name in card.change.editable})
        if (change := edited.checked(by)) != card.change:
            card.data, card.edited_by_name = change.model_dump(mode="json"), by.name
            card.version += 1
            card.save()
            # A new row, because open pages notice a change of needs by their ids.
            for need in Need.objects.filter(subject_id=card.id):
                need.delete()
                need.save()
            audit(by, "edit_card", card.id)


def delete_cards(cards: QuerySet[Card]) -> None:
    Need.objects.filter(subject_id__in=cards.values("id")).delete()
    cards.delete()


def require_may_change(card: Card, by: Actor) -> None:
    if not card.may_be_changed_by(by):
        raise NotAllowed(f"Only whoever asked for it, or {card.confirmer}, can do this.")


@contextmanager
def _changing(card: Card) -> Iterator[None]:
    """Take an erasure's locks in its order, and bring the card up to date."""
    with changing_the_team(), changing(card.request):
        if card.workspace_id:
            lock_workspace(card.workspace_id)
        try:
            card.refresh_from_db(from_queryset=Card.objects.select_related("workspace"))
        except Card.DoesNotExist:
            raise Refused("This card has been withdrawn.") from None
        vars(card).pop("change", None)
        yield


def _require_waiting(card: Card) -> None:
    if not card.is_waiting:
        raise Refused(f"{card.decided_by_name} has already {card.state} this.")


def _decide(card: Card, state: Card.State, by: Actor, action: str) -> None:
    card.state, card.decided_at = state, timezone.now()
    card.decided_by_id, card.decided_by_name = by.id, by.name
    card.save()
    Need.objects.filter(subject_id=card.id).delete()
    audit(by, action, card.id, kind=card.kind, request=card.request_id)
