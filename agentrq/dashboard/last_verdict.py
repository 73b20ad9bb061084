"""The strip that shows a reviewer what their last verdict did, and offers to undo it."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from foundation.accounts.actors import Actor
from reviews.learning import Taught, taught_by
from reviews.models import Verdict

SHOWN_FOR = timedelta(minutes=10)


@dataclass(frozen=True)
class LastVerdict:
    verdict: Verdict
    taught: list[Taught]


def last_verdict(actor: Actor) -> LastVerdict | None:
    mine = Verdict.objects.visible_to(actor).standing().filter(by_id=actor.id)
    verdict = mine.filter(created_at__gt=timezone.now() - SHOWN_FOR).select_related("task").first()
    return LastVerdict(verdict, taught_by(verdict)) if verdict else None
