"""Erases the supervisor's replies that may quote what is erased, with their cards."""

from integrations.erasure.scope import ErasureScope
from integrations.models import StoredAnswer
from supervision.cards.models import Card
from supervision.cards.services import delete_cards
from supervision.talk.models import Reply

WHY = "This reply was erased, with the work that it was about."


def erase_replies(reach: ErasureScope) -> None:
    """Erase its own reply and those that quote it, and in turn the later ones that were shown those."""
    erased = reach.ids.union(
        (item.id for item in reach.memory.items),
        (each.id for each in (*reach.reworded_workspaces, *reach.specialists)),
        (proposal.id for wording in reach.wordings for proposal in wording.proposals),
    )
    found = []
    for request_id, quotes in Reply.objects.order_by("created_at").values_list("pk", "quotes").iterator():
        if request_id in erased or not erased.isdisjoint(quotes.split()):
            erased.add(request_id)
            found.append(request_id)
    Reply.objects.filter(pk__in=found).update(kind=Reply.Kind.NOTICE, text=WHY, facts=[], drafts=[])
    delete_cards(Card.objects.filter(request__in=found))
    StoredAnswer.objects.all().erase(found)
