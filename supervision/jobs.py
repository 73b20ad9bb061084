"""The supervisor's Celery jobs."""

from celery import shared_task
from django.conf import settings
from django.db.models.functions import Now

from foundation.database.leases import Seats
from foundation.database.prepared import is_any_due, prepared
from foundation.llm.similarity.embeddings import unavailable_reason
from foundation.signals import wake
from supervision import reports
from supervision.proposals.changes.reassignment import behind, follow_next_closed
from supervision.proposals.detection.scan import look_if_due
from supervision.proposals.dry_run import due_to_wake, prepare_next_proposal, tidy_proposals
from supervision.proposals.models import GrowthRules, Proposal
from supervision.requests.models import Request
from supervision.requests.runner import think_on_next_request
from supervision.routing.index import embed_next_samples, waiting_samples

THINKING_THREADS = 4
REPORT_THREADS = 1

_thinking_seats = Seats(THINKING_THREADS)
_report_seats = Seats(REPORT_THREADS)
EMBED_THREADS = 1
_seats = Seats(EMBED_THREADS)
GROWTH_THREADS = 3
_looking_seat, _preparing_seat, _tidying_seat = Seats(1), Seats(1), Seats(1)


SUPERVISION_THREADS = THINKING_THREADS + REPORT_THREADS + EMBED_THREADS + GROWTH_THREADS


@shared_task(name="think_on_requests")
def think_on_requests() -> None:
    _thinking_seats.work_through(think_on_next_request)


@shared_task(name="read_reports")
def read_reports() -> None:
    _report_seats.work_through(reports.read_reports)


def sweep() -> None:
    if is_any_due(Request, "think_at"):
        wake("think_on_requests")
    if reports.is_any_unread():
        wake("read_reports")
    reports.report_stranded()
    _sweep_routing()
    _sweep_proposals()


@shared_task(name="embed_samples")
def embed_samples() -> None:
    _seats.work_through(embed_next_samples)


def _sweep_routing() -> None:
    if not unavailable_reason() and waiting_samples(settings.EMBEDDING_MODEL).exists():
        wake("embed_samples")


@shared_task(name="look_at_the_team")
def look_at_the_team() -> None:
    _looking_seat.work_through(look_if_due)


@shared_task(name="prepare_proposals")
def prepare_proposals() -> None:
    _preparing_seat.work_through(prepare_next_proposal)


@shared_task(name="follow_the_team")
def follow_the_team() -> None:
    _tidying_seat.work_through(lambda: tidy_proposals() or follow_next_closed())


def _sweep_proposals() -> None:
    if not GrowthRules.objects.filter(look_at__gt=Now()).exists():
        wake("look_at_the_team")
    if is_any_due(Proposal, "prepare_at"):
        wake("prepare_proposals")
    if prepared(behind)().exists() or due_to_wake().exists():
        wake("follow_the_team")
