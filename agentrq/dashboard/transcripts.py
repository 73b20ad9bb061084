"""What a page needs to show a transcript."""

from dataclasses import dataclass

from django.db.models import Func, IntegerField, QuerySet, Subquery

from tasks.models import Event, Run, Task


@dataclass(frozen=True)
class Transcript:
    task: Task
    events: list[Event]
    live_run: Run | None

    @property
    def earlier_seq(self) -> int:
        """The last event that is left out before those shown, or 0."""
        return self.events[0].seq - 1 if self.events and not self.task.erased_at else 0

    @property
    def is_using_tools(self) -> bool:
        """The model has called some, and has not been given their results yet."""
        # Not from `events`, which in a poll are only the new ones.
        turns = self.task.events.filter(kind__in=(Event.Kind.PROMPT, Event.Kind.REPLY)).order_by("-seq")
        return turns.values_list("kind", flat=True).first() == Event.Kind.REPLY


def transcript_of(task: Task, *, count: int, after: int = 0, up_to: int | None = None) -> Transcript:
    events = (
        task.events.filter(seq__gt=after, seq__lte=up_to or task.last_seq)
        .select_related("output")
        .prefetch_related("attachments")
    )
    return Transcript(task, list(events.order_by("-seq")[:count])[::-1], task.live_run)


def draft_ticks(runs: QuerySet[Run]) -> Subquery:
    """For a cursor: it rises whenever one of these runs streams more text."""
    total = Func("draft_ticks", function="SUM")
    return Subquery(runs.filter(ended_at=None).annotate(total=total).values("total"), IntegerField())
