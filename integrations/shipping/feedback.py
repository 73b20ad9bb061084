"""Brings what people with write access say on our pull requests back to the worker, as one revision."""

from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import Q

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, ActorKind, Role
from foundation.errors import Refused
from foundation.text import one_line
from integrations.code_hosts.client import Host
from integrations.code_hosts.types import LineComment
from integrations.shipping.models import OwnPullRequest, Shipment
from integrations.shipping.remarks import is_a_bot, own_words, quoted_code
from integrations.shipping.services import send_back
from reviews.comments.services import NewComment
from reviews.models import Verdict
from reviews.services import Judgement
from tasks import lifecycle
from tasks.code.models import Repository
from tasks.models import Event, Task
from tasks.states import AWAITING_VERDICT, State

_NAME = 130
_HOSTS = {Repository.Host.GITHUB.value: "GitHub", Repository.Host.GITEA.value: "Gitea"}


@dataclass(frozen=True)
class Remark:
    # Kinds of comment are numbered apart.
    key: str
    author: str
    text: str = ""
    line: LineComment | None = None
    approves: bool = False


def is_listening(pull: OwnPullRequest) -> bool:
    """Whether its task can take a revision now. Until then, comments wait on the host."""
    task = pull.task
    if task.state not in (State.IN_REVIEW, State.APPROVED) or task.erased_at or task.output is None:
        return False
    if task.workspace.archived_at:
        return False
    is_shipping = Shipment.objects.filter(
        change__branch=pull.branch, change__task__workspace=task.workspace_id
    )
    if task.state == State.APPROVED and (task.release_at or is_shipping.exclude(due_at=None).exists()):
        return False
    # Two tasks at work on one branch would part ways. The follow-up gets the comments once it is pushed.
    at_work = Q(parent=task, state__in=(State.QUEUED, State.RUNNING))
    in_review = Q(output__change__branch=pull.branch, state__in=AWAITING_VERDICT)
    return (
        not Task.objects.filter(at_work | in_review, workspace=task.workspace_id).exclude(pk=task.pk).exists()
    )


def new_remarks(pull: OwnPullRequest, host: Host) -> list[Remark]:
    """Read what has not been dealt with. What is no request from a writer comes without its text."""
    reviews = {each.id: each for each in host.reviews(pull.number) if each.state != "pending"}
    asking = {each.id for each in reviews.values() if each.state in ("commented", "changes_requested")}
    remarks = [Remark(f"comment-{each.id}", each.author, each.text) for each in host.comments(pull.number)]
    remarks += [
        Remark(
            f"review-{each.id}", each.author, each.text * (each.id in asking), None, each.state == "approved"
        )
        for each in reviews.values()
    ]
    # Those of a review that was sent a moment ago wait for it.
    remarks += [
        Remark(f"line-{each.id}", each.author, each.text * (each.review_id in {None, *asking}), each)
        for each in (host.line_comments(pull.number) if reviews else [])
        if each.review_id is None or each.review_id in reviews
    ]
    heard = set(pull.heard)
    return [_vetted(each, host) for each in remarks if each.key not in heard]


def pass_on(pull: OwnPullRequest, remarks: list[Remark], repository: Repository) -> bool:
    """Send the requests among the remarks back to the worker. Return whether all are now dealt with."""
    task = pull.task
    with lifecycle.changing(task):
        pull.refresh_from_db()
        if not (pull.is_open and pull.task_id == task.id and is_listening(pull)):
            return False
        heard = set(pull.heard)
        unheard = [each for each in remarks if each.key not in heard]
        batch = _what_fits(unheard)
        pull.heard += [each.key for each in batch]
        pull.save(update_fields=["heard"])
        for author in dict.fromkeys(each.author for each in batch if each.approves):
            note = f"{_signed(author, repository)} approved pull request #{pull.number}."
            lifecycle.append_event(task, Event.Kind.NOTE, note, by=SYSTEM)
        if requests := [each for each in batch if each.text]:
            _ask_for_revision(task, requests, pull, repository)
    return len(batch) == len(unheard)


def _vetted(remark: Remark, host: Host) -> Remark:
    text = own_words(remark.text)
    if not (text or remark.approves):
        return Remark(remark.key, "")
    is_a_person = not is_a_bot(remark.author) or remark.author == host.account
    return (
        replace(remark, text=text)
        if is_a_person and host.can_write(remark.author)
        else Remark(remark.key, "")
    )


def _what_fits(remarks: list[Remark]) -> list[Remark]:
    """Take as many as one verdict holds. The others make the next revision."""
    count = size = 0
    for place, remark in enumerate(remarks):
        count, size = count + bool(remark.text), size + min(len(remark.text), limits.NOTE)
        if count > limits.COMMENTS or size > limits.COMMENTS_TEXT:
            return remarks[:place]
    return remarks


def _ask_for_revision(
    task: Task, requests: list[Remark], pull: OwnPullRequest, repository: Repository
) -> None:
    authors = list(dict.fromkeys(each.author for each in requests))
    name = _signed(", ".join(authors), repository)
    by = Actor(ActorKind.PERSON, name, Role.REVIEWER, workspace_ids=frozenset([task.workspace_id]))
    note = "\n\n".join(each.text for each in requests if not each.line)
    # Beside the note, each comment has its own room and its own author.
    if len(note) > limits.NOTE or len(authors) > 1:
        note = ""
    apart = [each for each in requests if each.line or not note]
    judgement = Judgement(Verdict.Kind.REVISE, note, comments=list(map(_as_comment, apart)))
    try:
        with transaction.atomic():
            verdict = send_back(task, judgement, by=by)
    except Refused as refusal:
        task.refresh_from_db()
        problem = f"{name}'s comments on #{pull.number} could not go to the worker. {refusal}"
        lifecycle.append_event(task, Event.Kind.PROBLEM, problem, by=SYSTEM)
        return
    for author in authors[len(authors) == 1 :]:
        texts = [each.text for each in apart if each.author == author]
        verdict.comments.filter(text__in=texts).update(by_name=_signed(author, repository))


def _as_comment(remark: Remark) -> NewComment:
    if not (line := remark.line):
        return NewComment(remark.text, is_from_host=True)
    place = (line.path, line.side, line.first_line, line.last_line)
    return NewComment(remark.text, *place, quote=quoted_code(line), is_from_host=True)


def _signed(names: str, repository: Repository) -> str:
    return f"{one_line(names, _NAME)} ({_HOSTS[repository.host]})"
