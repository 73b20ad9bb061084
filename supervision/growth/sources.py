"""The tasks and requests whose words a proposal may have taken."""

from collections.abc import Collection

from supervision.models import Proposal, Request, Step
from tasks.models import Task
from workspaces.privacy import ERASED


def sources_of(proposal: Proposal) -> set[str]:
    return {*proposal.worded_from, *proposal.evidence_ids, *proposal.task_ids, *proposal.request_ids}


def erased_among(ids: Collection[str]) -> set[str]:
    """Pick the erased tasks, requests and steps. While `changing_the_team`, no more are erased."""
    return {
        *Task.objects.filter(pk__in=ids, erased_at__isnull=False).values_list("pk", flat=True),
        *Request.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
        *Step.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
    }
