"""Asks each repository's host for news, and handles rate limits, outages and bad tokens for every step."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, InterfaceError, OperationalError
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from foundation.database.leases import claim_next, from_now, leased
from integrations.code_hosts.client import Host, host_of
from integrations.code_hosts.errors import BadToken, HostError, RateLimited, Rejected, Unavailable
from integrations.code_hosts.intake import take_issues, take_pull_requests
from integrations.code_hosts.models import HostAnswer, Poll
from integrations.code_hosts.posting import post_reviews
from integrations.shipping.following import follow_pull_requests
from tasks.code.models import Repository
from tasks.code.services import clear_problem, report_problem

logger = logging.getLogger(__name__)

# Each is called outside any transaction. A rate limit or a bad token ends the poll, and an outage puts off
# the next. Any other `HostError` is the repository's notice until a poll goes by without one.
STEPS: tuple[Callable[[Repository, Host], None], ...] = (
    post_reviews,
    follow_pull_requests,
    take_issues,
    take_pull_requests,
)
LONGEST_WAIT = 900
SECONDS_AFTER_A_BAD_TOKEN = 300
OUTAGES_BEFORE_A_NOTICE = 5
ANSWERS_KEPT_FOR = timedelta(days=1)


def due_repositories() -> QuerySet[Repository]:
    is_wanted = Q(poll__due_at__lte=Now()) | ~Q(poll__saved_at=F("saved_at"))
    return Repository.objects.exclude(host="").filter(
        Q(poll=None) | (is_wanted & Q(poll__busy_until__lte=Now()))
    )


def poll_next() -> bool:
    for repository in due_repositories().filter(poll=None):
        times = dict.fromkeys(["saved_at", "reviews_since"], repository.saved_at)
        with suppress(IntegrityError):  # Another process was quicker, or it has just been disconnected.
            Poll.objects.create(repository=repository, due_at=Now(), busy_until=Now(), **times)
    due = Poll.objects.filter(repository__in=due_repositories()).select_related("repository__workspace")
    if not (poll := claim_next(due.order_by("due_at"), "busy_until", count=["claims"])):
        return False
    ours = Poll.objects.filter(pk=poll.pk, claims=poll.claims)
    # Set now, so that whoever asks for a poll during this one gets another.
    ours.update(
        due_at=from_now(settings.HOST_POLL_SECONDS), saved_at=poll.repository.saved_at, is_paused=False
    )
    with leased(ours, "busy_until"):
        pause, outages = _poll(poll)
    later = {"due_at": from_now(pause), "is_paused": True} if pause else {}
    # The count ends any renewal that is still on its way.
    ours.update(busy_until=Now(), claims=poll.claims + 1, outages=outages, **later)
    return True


def _poll(poll: Poll) -> tuple[int, int]:
    """Return for how many seconds to leave the host alone, and how many polls in a row met an outage."""
    repository = poll.repository
    HostAnswer.objects.filter(repository=repository, created_at__lt=Now() - ANSWERS_KEPT_FOR).delete()
    try:
        host = host_of(repository)
        errors = [error for step in STEPS if (error := _run(step, repository, host))]
    except RateLimited as error:
        return round(error.seconds), 0
    except BadToken as error:
        report_problem(repository, str(error))
        return SECONDS_AFTER_A_BAD_TOKEN, 0
    if outage := next((error for error in errors if isinstance(error, Unavailable)), None):
        logger.warning("Could not poll repository %s: %s", repository.id, outage)
        if poll.outages + 1 >= OUTAGES_BEFORE_A_NOTICE:
            report_problem(repository, f"{outage} AgentRQ keeps trying.")
        return min(30 * 2 ** min(poll.outages, 10), LONGEST_WAIT), poll.outages + 1
    if not errors:
        clear_problem(repository)
    # A host answers 404 for what a token may not see.
    elif isinstance(errors[0], Rejected) and errors[0].status in (403, 404):
        report_problem(repository, f"{errors[0]} {host.connection.token_name} may lack a right.")
    else:
        report_problem(repository, str(errors[0]))
    return 0, 0


def _run(step: Callable[[Repository, Host], None], repository: Repository, host: Host) -> HostError | None:
    """Run a step, and return the error with which it ended, unless that would end the others too."""
    try:
        step(repository, host)
    except (RateLimited, BadToken, InterfaceError, OperationalError):
        raise
    except HostError as error:
        return error
    except Exception:
        logger.exception("A poll of repository %s failed", repository.id)
        return HostError("Something went wrong while its host was polled. The server's log has the details.")
    return None
