"""The supervisor's Celery jobs."""

from django.conf import settings
from django.db.models.functions import Now

from foundation.database.prepared import is_any_due, prepared
from foundation.jobs import job
from foundation.llm.similarity.embeddings import unavailable_reason
from foundation.signals import wake
from supervision import reports
from supervision.proposals.changes.reassignment import behind, follow_next_closed
from supervision.proposals.detection.scan import look_if_due
from supervision.proposals.dry_run import prepare_next_proposal
from supervision.proposals.models import GrowthRules, Proposal
from supervision.proposals.services import tidy_proposals
from supervision.requests.finding import find_next
from supervision.requests.models import Request, SendBack
from supervision.requests.queries import unreported_tasks
from supervision.requests.runner import think_on_next_request
from supervision.routing.index import embed_next_samples, waiting_samples

think_on_requests = job("think_on_requests", think_on_next_request, threads=4)
find_concerned_steps = job("find_concerned_steps", find_next)
read_reports = job("read_reports", reports.read_reports)
embed_samples = job("embed_samples", embed_next_samples)
look_at_the_team = job("look_at_the_team", look_if_due)
prepare_proposals = job("prepare_proposals", prepare_next_proposal)
follow_the_team = job("follow_the_team", lambda: tidy_proposals() or follow_next_closed())


def sweep() -> None:
    if is_any_due(Request, "think_at"):
        wake("think_on_requests")
    if is_any_due(SendBack, "find_at"):
        wake("find_concerned_steps")
    if unreported_tasks().exists():
        wake("read_reports")
    reports.report_stranded()
    _sweep_routing()
    _sweep_proposals()


def _sweep_routing() -> None:
    if not unavailable_reason() and waiting_samples(settings.EMBEDDING_MODEL).exists():
        wake("embed_samples")


def _sweep_proposals() -> None:
    if not GrowthRules.objects.filter(look_at__gt=Now()).exists():
        wake("look_at_the_team")
    if is_any_due(Proposal, "prepare_at"):
        wake("prepare_proposals")
    if prepared(behind)().exists() or Proposal.objects.due_to_wake().exists():
        wake("follow_the_team")
