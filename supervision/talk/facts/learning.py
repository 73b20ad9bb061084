"""The tool for what workers have learned."""

from django.db.models import Max

from reviews.scorecards.curves import memory_changes, summaries_of
from supervision.talk.facts.names import AnyWorker, worker_or_all
from supervision.talk.facts.periods import PeriodWords, during, period_named
from supervision.talk.facts.wording import LISTED, TEXT, address, ago, bounded, left_out, quoted
from supervision.talk.tools import Asker, Fact, fact_tool
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.models import MemoryChange, MemoryItem
from workspaces.models import Workspace


@fact_tool
def list_learned(asker: Asker, worker: AnyWorker = "", period: PeriodWords = "7 days") -> list[Fact]:
    """The lessons that a worker, or every worker, has learned or lost in a period."""
    only, scope = worker_or_all(asker.actor, worker), period_named(period or "7 days")
    names = dict(Workspace.objects.visible_to(asker.actor).values_list("id", "name"))
    since, until = scope.period.start, scope.period.end

    def url(workspace_id: str) -> str:
        return address("memory_changes", workspace_id, since=since.isoformat(), until=until.isoformat())

    changes = memory_changes([only.id] if only else list(names), since, until)
    summaries = summaries_of(changes)
    if not summaries:
        nothing = f"{only} learned no lesson" if only else "No worker learned a lesson"
        return [Fact(f"{nothing} {during(scope)}.", url(only.id) if only else "")]
    sums = [Fact(f"{names[pk]} {during(scope)}: {text}.", url(pk)) for pk, text in summaries.items()]
    of_lessons = changes.filter(item__kind=MemoryItem.Kind.LESSON).order_by()
    latest = of_lessons.values("item").annotate(last=Max("id")).order_by("-last")
    ids = list(latest.values_list("last", flat=True)[: LISTED + 1])
    shown = MemoryChange.objects.filter(pk__in=ids[:LISTED]).select_related(
        "item__workspace", "item__current"
    )
    return [
        *bounded(sums, "workers, whose memory changed less,", ""),
        *map(_lesson, shown.order_by("-id")),
        *left_out(len(ids) > LISTED, "lessons, which changed earlier,", url(only.id) if only else ""),
    ]


def _lesson(change: MemoryChange) -> Fact:
    item = change.item
    status = "in use" if item.is_active else "no longer in use"
    text = (
        f"A lesson of {item.workspace}, changed {ago(change.created_at)} and {status}: {lesson_quoted(item)}"
    )
    return Fact(text, item.get_absolute_url(), (item.id, *filter(None, [item.source_task_id])))


def lesson_quoted(item: MemoryItem) -> str:
    """Quote a lesson as any model is given it, with its task's details masked."""
    (given,) = GivenMemory(item.workspace).lessons([item.current])
    return quoted(given.lead_in + given.text, TEXT)
