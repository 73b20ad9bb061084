"""Each channel looks for new needs, tells of them in one notice, and then rests."""

from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from foundation.encryption import Unreadable, decrypt
from foundation.leases import from_now, release_connection
from integrations.models import Channel
from integrations.notices import services
from integrations.notices.wording import notice_of
from integrations.outlets import note_problem
from workspaces.models import Need

# Whatever is dealt with this soon is never told of. It also lets the need's transaction commit.
GRACE = timedelta(seconds=10)
SECONDS_BETWEEN_LOOKS = 5
LEASE_SECONDS = 2 * services.SECONDS
LONGEST_WAIT_SECONDS = 3600
FAILURES_BEFORE_A_NEED = 3
NEEDS_NAMED = 10


def due_channels() -> QuerySet[Channel]:
    return Channel.objects.filter(
        Q(is_paused=False, due_at__lte=Now()) | Q(wants_test=True), busy_until__lte=Now()
    )


def send_next() -> bool:
    channel = due_channels().order_by("due_at").first()
    if channel is None:
        return False
    if due_channels().filter(pk=channel.pk).update(busy_until=from_now(LEASE_SECONDS)):
        row = Channel.objects.filter(pk=channel.pk)
        # Read again, since another thread may have had a whole turn in between.
        if held := row.first():
            _test(held) if held.wants_test else _tell(held)
        row.update(busy_until=Now())
    return True


def _test(channel: Channel) -> None:
    _send(channel, "AgentRQ: a test", f"Notices will arrive here.\n{channel.link(reverse('home'))}")
    # What has been failing need not wait for its retry.
    due_at = Now() if channel.failures else F("due_at")
    Channel.objects.filter(pk=channel.pk).update(wants_test=False, due_at=due_at)


def _tell(channel: Channel) -> None:
    row, until = Channel.objects.filter(pk=channel.pk), timezone.now() - GRACE
    needs = _untold(channel, until)
    if not (first := list(needs.select_related("workspace")[:NEEDS_NAMED])):
        row.update(due_at=from_now(SECONDS_BETWEEN_LOOKS))
    elif _send(channel, *notice_of(first, needs.count(), channel)):
        row.update(told_until=until, due_at=from_now(60 * channel.minutes_between))
    else:
        # Unless it was given a new address meanwhile, which is tried at once.
        same = row.filter(encrypted_url=channel.encrypted_url)
        same.update(due_at=from_now(min(30 * 2 ** min(channel.failures, 10), LONGEST_WAIT_SECONDS)))


def _untold(channel: Channel, until: datetime) -> QuerySet[Need]:
    needs = Need.objects.filter(
        created_at__gt=channel.told_until, created_at__lte=until, workspace__archived_at=None
    )
    if channel.kinds:
        needs = needs.filter(kind__in=channel.kinds)
    if workspace_ids := channel.watched_ids():
        needs = needs.filter(workspace__in=workspace_ids)
    return needs.exclude(subject_id=channel.id)


def _send(channel: Channel, title: str, body: str) -> bool:
    release_connection()
    try:
        problem = services.send(decrypt(channel.encrypted_url, "address"), title, body)
    except Unreadable as error:
        problem = str(error)
    failures = channel.failures + 1 if problem else 0
    Channel.objects.filter(pk=channel.pk).update(
        failures=failures, sent_at=channel.sent_at if problem else Now()
    )
    note_problem(channel, problem, needs_a_person=failures >= FAILURES_BEFORE_A_NEED)
    return not problem
