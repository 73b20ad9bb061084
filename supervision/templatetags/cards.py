"""The template tag that shows a card."""

from typing import Any

from django import template

from foundation.differences import TextChange, differences
from foundation.pages.filters import revealed
from supervision.cards.change import Detail
from supervision.cards.models import Card

register = template.Library()
# Characters of unchanged text on each side of a change.
CONTEXT = 150


@register.inclusion_tag("supervision/cards/_card.html", takes_context=True)
def show_card(context: template.Context, card: Card, place: str = "") -> dict[str, Any]:
    """Show a card to somebody who may see it. `place` is "need" or "page" where it stands alone."""
    actor = context["actor"]
    return {
        "card": card,
        "place": place,
        "here": context["here"],
        "details": [(each, _spans(each)) for each in card.change.details()],
        "can_confirm": card.is_for(actor),
        "can_change": card.may_be_changed_by(actor),
    }


def _spans(detail: Detail) -> list[TextChange]:
    spans = [] if detail.before is None else differences(detail.before, detail.text)
    return [TextChange(each.change, revealed(_shortened(each))) for each in spans]


def _shortened(span: TextChange) -> str:
    if span.change != "same" or len(span.text) < 3 * CONTEXT:
        return span.text
    return f"{span.text[:CONTEXT].rsplit(' ', 1)[0]} […] {span.text[-CONTEXT:].split(' ', 1)[-1]}"
