"""Posts each approved review to its pull request, once.

Each attempt is written down first, and the review starts with a hidden mark. So after a crash or a lost
answer it is found among our account's reviews. If it is not, it is sent again only once the host has had
time to finish with the last attempt.
"""

import hashlib
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM
from integrations.code_hosts.client import MARK, Host
from integrations.code_hosts.errors import BadToken, RateLimited, Rejected, Unavailable
from integrations.code_hosts.keywords import text_for_host
from integrations.code_hosts.line_comments import Parted, parted
from integrations.code_hosts.models import HostItem, Posting
from integrations.code_hosts.services import explain, hold_up
from integrations.code_hosts.types import NewLineComment, Review
from tasks.code.models import Repository
from tasks.lifecycle import append_event, changing
from tasks.models import Event, Task
from tasks.states import State

ATTEMPTS = 3
SETTLING = timedelta(minutes=2)
# GitHub refuses a text of over 65,536 characters.
LONGEST = 65_000
POSTINGS_A_POLL = 10


def post_reviews(repository: Repository, host: Host) -> None:
    due = Posting.objects.filter(
        state=Posting.State.DUE, item__workspace=repository.workspace_id, item__source=host.location.key
    )
    outage = None
    for posting in due.select_related("item", "output__task").order_by("attempts")[:POSTINGS_A_POLL]:
        assert posting.output
        try:
            _post(posting, posting.output.task, host)
        except Rejected as error:
            _give_up(posting, posting.output.task, f"The review could not be posted. {error}")
        except Unavailable as error:
            outage = error
    if outage:
        raise outage


def mark_of(posting: Posting) -> str:
    return f"{MARK}{hashlib.sha256(posting.pk.encode()).hexdigest()[:32]} -->"


def _post(posting: Posting, task: Task, host: Host) -> None:
    number, accounts = posting.item.number, sorted({host.account, *posting.accounts})
    mark = mark_of(posting)
    for review in host.reviews(number):
        if review.author in accounts and review.state != "pending" and review.text.startswith(mark):
            return _finish(posting, task, review)
    settled = _row(posting).filter(Q(sent_at=None) | Q(sent_at__lte=Now() - SETTLING))
    if not settled.exists():
        return None
    if posting.attempts >= ATTEMPTS:
        return _give_up(
            posting, task, f"The review was sent {ATTEMPTS} times, and the host has failed to take it."
        )
    assert posting.output
    whole = Parted(text_for_host(posting.output), [])
    # The last attempt is plain, in case it is a line that the host stumbles over.
    has_lines = posting.attempts < ATTEMPTS - 1 and host.places_comments_at(number, posting.commit)
    parts = parted(whole.body, _diff_of(posting)) if has_lines else whole
    with changing(task):
        if not _is_wanted(posting, task):
            _row(posting).update(state=Posting.State.UNAPPROVED)
            return None
        if _is_anothers_turn(posting):
            return None
        # Another process may have sent it since we looked.
        unchanged = settled.filter(attempts=posting.attempts)
        if not unchanged.update(sent_at=Now(), attempts=F("attempts") + 1, accounts=accounts):
            return None
    try:
        review = _send(posting, mark, parts, whole, host)
    except (Rejected, RateLimited, BadToken):
        # The host said no, so this attempt cannot turn up later.
        _row(posting).update(sent_at=None, attempts=F("attempts") - 1)
        raise
    return _finish(posting, task, review)


def _is_wanted(posting: Posting, task: Task) -> bool:
    """Whether the approval that made it due still stands. Any later verdict clears `is_sent`."""
    is_approved = task.state == State.APPROVED and task.output_id == posting.output_id
    return is_approved and task.is_sent and not task.erased_at


def _is_anothers_turn(posting: Posting) -> bool:
    """Whether another workspace's review is on its way there. Gitea would mix two by one account."""
    alike = HostItem.objects.filter(source=posting.item.source, number=posting.item.number)
    others = set(alike.order_by("pk").select_for_update().values_list("pk", flat=True)) - {posting.item_id}
    return Posting.objects.filter(
        item__in=others, state=Posting.State.DUE, sent_at__gt=Now() - SETTLING
    ).exists()


def _send(posting: Posting, mark: str, parts: Parted, whole: Parted, host: Host) -> Review:
    body = _marked(mark, f"Review of {posting.commit}\n\n{parts.body}")
    comments: Sequence[NewLineComment] = [
        each.model_copy(update={"text": _marked(mark, each.text)}) for each in parts.comments
    ]
    try:
        return host.post_review(posting.item.number, posting.commit, body, comments)
    except Rejected as error:
        # The host's diff may differ from ours, as when the base branch has moved.
        if comments and error.status == 422:
            return _send(posting, mark, whole, whole, host)
        raise


def _marked(mark: str, text: str) -> str:
    ending = "\n\n[Cut off here. AgentRQ has the whole review.]" if len(text) > LONGEST else ""
    return f"{mark}\n\n{text[:LONGEST].rstrip()}{ending}"


def _diff_of(posting: Posting) -> str:
    diff = posting.task.attachments.filter(event__kind=Event.Kind.CREATED, filename__endswith=".diff").first()
    return diff.content.decode() if diff else ""


def _row(posting: Posting) -> QuerySet[Posting]:
    return Posting.objects.filter(pk=posting.pk, state=Posting.State.DUE, output=posting.output_id)


def _finish(posting: Posting, task: Task, review: Review) -> None:
    with changing(task):
        if _row(posting).update(state=Posting.State.POSTED) and not task.erased_at:
            explain(task, "")
            link = review.url if review.url.startswith(("https://", "http://")) else task.source_url
            said = f"Posted the review on pull request #{posting.item.number}."
            append_event(task, Event.Kind.NOTE, said, by=SYSTEM, review_url=link)


def _give_up(posting: Posting, task: Task, reason: str) -> None:
    with changing(task):
        if not _is_wanted(posting, task):
            _row(posting).update(state=Posting.State.UNAPPROVED)
        elif _row(posting).exists():
            hold_up(posting, task, reason)
            append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
