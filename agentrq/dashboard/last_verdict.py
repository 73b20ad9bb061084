"""The strip that shows a reviewer what their last verdict did, and offers to undo it."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from foundation.accounts.actors import Actor
from reviews.learning import Taught, is_one_off, taught_by
from reviews.models import Verdict
from reviews.verdicts import why_not_undo

SHOWN_FOR = timedelta(minutes=10)


@dataclass(frozen=True)
class LastVerdict:
    verdict: Verdict
    taught: list[Taught]
    why_not_undo: str
    # False once a later one has been undone, so that a second press of the key does not undo this one too.
    is_latest: bool
    is_one_off: bool


def last_verdict(actor: Actor) -> LastVerdict | None:
    given = Verdict.objects.visible_to(actor).filter(
        by_id=actor.id, created_at__gt=timezone.now() - SHOWN_FOR
    )
    verdict = given.standing().select_related("task__output", "workspace").first()
    if verdict is None or verdict.task.erased_at:
        return None
    return LastVerdict(
        verdict,
        taught_by(verdict),
        why_not_undo=why_not_undo(verdict, verdict.task),
        is_latest=not given.filter(created_at__gt=verdict.created_at).exists(),
        is_one_off=verdict.approves and is_one_off(verdict),
    )
