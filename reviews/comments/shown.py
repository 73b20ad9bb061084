"""The comments that one person sees beside an output."""

from dataclasses import dataclass

from django.db.models import F, Q

from foundation.accounts.actors import Actor
from reviews.comments.models import Comment
from tasks.models import Output, Task


@dataclass(frozen=True)
class Comments:
    # Those that were sent, and the person's own drafts.
    here: list[Comment]
    # Those of the latest earlier version that has any, and the commit that they were on.
    earlier: list[Comment]
    earlier_commit: str
    # The person's drafts on earlier versions.
    left_behind: list[Comment]
    can_add: bool

    @property
    def drafts(self) -> list[Comment]:
        return [comment for comment in self.here if not comment.verdict_id]

    @property
    def on_text(self) -> list[Comment]:
        return [comment for comment in self.here if not comment.path]


def comments_beside(output: Output, task: Task, actor: Actor, *, can_add: bool) -> Comments:
    seen = Q(verdict=None, by_id=actor.id) | Q(verdict__isnull=False, verdict__undone_at=None)
    rows = Comment.objects.filter(seen, output__task=task.id, output__version__lte=output.version)
    comments = list(rows.annotate(version=F("output__version"), commit=F("output__change__commit")))
    before = [comment for comment in comments if comment.output_id != output.id]
    latest = max((each for each in before if each.verdict_id), key=lambda each: each.version, default=None)
    return Comments(
        here=[comment for comment in comments if comment.output_id == output.id],
        earlier=[each for each in before if each.verdict_id and latest and each.version == latest.version],
        earlier_commit=(latest and latest.commit) or "",
        left_behind=[comment for comment in before if not comment.verdict_id],
        can_add=can_add,
    )
