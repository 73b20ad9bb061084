"""One notice for a batch of needs, each with a link straight to it."""

from collections.abc import Sequence

from django.urls import reverse

from foundation.llm.models import ChatModel
from foundation.text import one_line
from integrations.models import Channel, Launch, Webhook
from supervision.models import Proposal, Request
from tasks.models import Elicitation, Permission, Task
from workspaces.models import MemoryItem, Need

Kind = Need.Kind
TITLE = 80
# What chat services would take for a mention, a tag or a disguised link.
_AS_TEXT = str.maketrans({"<": "\u2039", ">": "\u203a", "[": "(", "]": ")", "@": "@\u2060"})


def notice_of(needs: Sequence[Need], count: int, channel: Channel) -> tuple[str, str]:
    """Its title and its body. `needs` are the first of `count`."""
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
            outlets = Webhook.objects if need.kind == Kind.WEBHOOK else Channel.objects
            name = outlets.filter(pk=need.subject_id).values_list("name", flat=True).first()
            return f"{name or 'It'} keeps failing", reverse(need.kind, args=[need.subject_id])
        case Kind.MODEL:
            model = ChatModel.objects.filter(pk=need.subject_id).first()
            return f"{model} is not working" if model else "None is chosen", reverse("models")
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
