"""Tells people by e-mail, Slack and other services that something needs them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.database.leases import claim_next, from_now, release_connection
from foundation.database.versions import VersionCheck
from foundation.encryption import Unreadable, decrypt
from foundation.errors import Refused
from foundation.llm.models import ChatModel
from foundation.llm.types import Json
from foundation.signals import wake
from foundation.text import one_line, storable
from integrations.automations.models import Launch
from integrations.destinations.models import Channel, Webhook
from integrations.destinations.services import note_problem, store
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from tasks.external.models import Elicitation, Permission
from tasks.models import Task
from workspaces.memory.models import MemoryItem
from workspaces.needs.models import Need

MOST_MINUTES_BETWEEN = 7 * 24 * 60
# Whatever is dealt with this soon is never told of. It also lets the need's transaction commit.
GRACE = timedelta(seconds=10)
SECONDS_BETWEEN_LOOKS = 5
LONGEST_WAIT_SECONDS = 3600
FAILURES_BEFORE_A_NEED = 3
NEEDS_NAMED = 10
SECONDS = 30
LEASE_SECONDS = 2 * SECONDS
_WANTS_A_TURN = Q(is_paused=False, due_at__lte=Now()) | Q(wants_test=True)
Kind = Need.Kind
TITLE = 80
# What chat services would take for a mention, a tag or a disguised link.
_AS_TEXT = str.maketrans({"<": "\u2039", ">": "\u203a", "[": "(", "]": ")", "@": "@\u2060"})


def save_channel(channel: Channel, given: Json, *, by: Actor, check: VersionCheck) -> None:
    # Imported late, since it loads a module for each service.
    from apprise import Apprise

    by.require_owner()
    if not 1 <= given["minutes_between"] <= MOST_MINUTES_BETWEEN:
        raise Refused(f"Give 1 to {MOST_MINUTES_BETWEEN:,} minutes.", field="minutes_between")
    if len(url := given["url"].strip()) > limits.URL:
        raise Refused(f"The address is over {limits.URL:,} characters.", field="url")
    if url:
        if (service := Apprise.instantiate(url)) is None:
            raise Refused(
                "That is not an address of a service that notices can go to, or a part of it is missing.",
                field="url",
            )
        # The service's name gives away nothing of the address.
        channel.destination = str(service.service_name)
    channel.kinds = [kind for kind in Kind.values if kind in given["kinds"]]
    channel.minutes_between, channel.shows_titles = given["minutes_between"], given["shows_titles"]
    with transaction.atomic():
        store(channel, given, ["kinds", "minutes_between", "shows_titles"], by=by, check=check)
        Channel.objects.filter(pk=channel.pk).update(due_at=Now(), failures=0)


@transaction.atomic
def send_test(channel: Channel, *, by: Actor) -> None:
    by.require_owner()
    Channel.objects.filter(pk=channel.pk).update(wants_test=True)
    audit(by, "test_channel", channel.id)
    wake("send_notices")


def due_channels() -> QuerySet[Channel]:
    return Channel.objects.filter(_WANTS_A_TURN, busy_until__lte=Now())


def send_next() -> bool:
    """Give one channel its turn: it looks for new needs, tells of them in one notice, and then rests."""
    channel = claim_next(due_channels().order_by("due_at"), "busy_until", seconds=LEASE_SECONDS)
    if channel is None:
        return False
    row = Channel.objects.filter(pk=channel.pk)
    # Read again, since another thread may have had a whole turn in between.
    if held := row.filter(_WANTS_A_TURN).first():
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
        problem = _notify(decrypt(channel.encrypted_url, "address"), title, body)
    except Unreadable as error:
        problem = str(error)
    failures = channel.failures + 1 if problem else 0
    Channel.objects.filter(pk=channel.pk).update(
        failures=failures, sent_at=channel.sent_at if problem else Now()
    )
    note_problem(channel, problem, needs_a_person=failures >= FAILURES_BEFORE_A_NEED)
    return not problem


def _notify(url: str, title: str, body: str) -> str:
    """Send a notice with Apprise, and return what went wrong, if anything did."""
    from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode

    # Without Apprise's own pictures, which a chat service would fetch from a third party.
    asset = AppriseAsset(
        app_id="AgentRQ",
        app_desc="AgentRQ",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
    )
    sender = Apprise(url, asset=asset)
    # A service such as Discord refuses a long message, and would refuse every retry of it.
    for service in sender:
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.SPLIT
    with sender.notify(body, title, body_format=NotifyFormat.TEXT, timeout=SECONDS) as result:
        if result:
            return ""
        reasons = " ".join(entry.message for entry in result.logs())
    return one_line(storable(reasons), 300) or "The service did not take the notice."


def notice_of(needs: Sequence[Need], count: int, channel: Channel) -> tuple[str, str]:
    """Write the title and body of a notice, with a link to each need. `needs` are the first of `count`."""
    paragraphs = [_paragraph(need, channel) for need in needs]
    if count > len(needs):
        paragraphs.append(f"And {count - len(needs):,} more\n{channel.link(reverse('home'))}")
    return f"AgentRQ: {count:,} {'thing needs' if count == 1 else 'things need'} you", "\n\n".join(paragraphs)


def _paragraph(need: Need, channel: Channel) -> str:
    title, path = _title_and_path(need)
    line = need.get_kind_display() + (f" in {need.workspace}" if need.workspace else "")
    if title and channel.shows_titles:
        line += f": {one_line(title, TITLE)}"
    return f"{line.translate(_AS_TEXT)}\n{channel.link(path)}"


def _title_and_path(need: Need) -> tuple[str, str]:
    subject: Task | Request | Proposal | None
    match need.kind:
        case Kind.SUGGESTION:
            return "", MemoryItem(pk=need.subject_id).get_absolute_url()
        case Kind.WEBHOOK | Kind.CHANNEL:
            destinations = Webhook.objects if need.kind == Kind.WEBHOOK else Channel.objects
            name = destinations.filter(pk=need.subject_id).values_list("name", flat=True).first()
            return f"{name or 'It'} keeps failing", reverse(need.kind, args=[need.subject_id])
        case Kind.MODEL:
            model = ChatModel.objects.filter(pk=need.subject_id).first()
            return f"{model} is not working" if model else "None is chosen", reverse("models")
        case Kind.REPOSITORY:
            return "It cannot be used", reverse("code", args=[need.workspace_id])
        case Kind.BUDGET:
            return "Work is waiting for it", f"{reverse('home')}?kind={need.kind}"
        case Kind.SCHEDULE | Kind.TRIGGER:
            title = Launch.objects.filter(pk=need.subject_id).values_list("errand__title", flat=True).first()
            return title or "", reverse("launch", args=[need.subject_id])
        case Kind.REQUEST:
            subject = Request.objects.only("title").filter(pk=need.subject_id).first()
        case Kind.PROPOSAL:
            subject = Proposal.objects.filter(pk=need.subject_id).first()
        case _:
            subject = Task.objects.only("title").filter(pk=_task_id(need) or "").first()
    if subject is None:
        return "", f"{reverse('home')}?kind={need.kind}"
    is_review = need.kind in (Kind.REVIEW, Kind.ESCALATION)
    return subject.title, reverse("review", args=[subject.id]) if is_review else subject.get_absolute_url()


def _task_id(need: Need) -> str | None:
    if need.kind == Kind.PERMISSION:
        return Permission.objects.filter(pk=need.subject_id).values_list("task", flat=True).first()
    if need.kind == Kind.FORM:
        return Elicitation.objects.filter(pk=need.subject_id).values_list("run__task", flat=True).first()
    return need.subject_id
