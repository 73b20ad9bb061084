"""Erases the supervisor's replies that may quote what is erased, with their cards."""

from collections.abc import Iterator

from integrations.erasure.scope import ErasureScope
from integrations.models import StoredAnswer
from supervision.cards.models import Card
from supervision.cards.services import delete_cards
from supervision.talk.models import Reply

WHY = "This reply was erased, with the work that it was about."


def erase_replies(reach: ErasureScope) -> None:
    """Erase its own reply and those that quote it, and in turn the later ones that were shown those."""
    workspaces = [*reach.reworded_workspaces, *reach.specialists]
    erased = reach.ids.union(
        (each.pk for each in (*reach.memory.items, *reach.schedules, *workspaces)),
        _naming([each.name for each in workspaces]),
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


def _naming(names: list[str]) -> Iterator[str]:
    """Find the replies with one of these workers' names, which a fact or the model can give without an id."""
    replies = Reply.objects.all() if names else Reply.objects.none()
    for request_id, text, facts, drafts in replies.values_list("pk", "text", "facts", "drafts").iterator():
        words = "\n".join([text, *drafts, *(fact["text"] for fact in facts)])
        if any(name in words for name in names):
            yield request_id
