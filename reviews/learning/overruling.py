"""Holds checks to account: one that fails what people approve stops sending work back."""

from collections.abc import Iterable

from django.db.models import Exists, Max, OuterRef, Q

from reviews.learning.repeats import echo
from reviews.models import Verdict
from tasks.agent.prompt import task_text
from tasks.checks.models import CheckResult
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.models import MemoryChange, MemoryItem

Action = MemoryChange.Action
OVERRULINGS_TO_REST = 2
# Two lenient approvals that lie far apart say little against a check.
LATEST_OUTPUTS = 20
_REPEATS = (Action.REINFORCE, Action.ECHO)


def weigh_checks(verdict: Verdict, *, counts_against: bool) -> None:
    """Count a verdict for the checks whose faults it corrects, and against those that fail what it approves.

    It follows the verdict's teaching, which may have replaced a lesson or repeated it.
    """
    if not (results := _results_of(verdict)):
        return
    repeated = set(verdict.changes.filter(action__in=_REPEATS).values_list("item", flat=True))
    edit = verdict.edited_output and CheckedText(verdict.edited_output.text, task_text(verdict.task))
    contested = []
    for result in results:
        item, check = result.lesson.item, result.lesson.lesson_check
        passed = check.passes(edit) if edit and check and not result.lesson.paths else result.passed
        if item.id in repeated:
            contested.append(item)
        elif verdict.approves and passed is False and counts_against and not result.is_waived:
            result.is_overruled = True
            result.save(update_fields=["is_overruled"])
            contested.append(item)
        elif result.passed is False and passed:
            echo(verdict, None, item)
            contested.append(item)
    _rest_or_wake(contested)


def unweigh_checks(verdict: Verdict) -> None:
    CheckResult.objects.filter(output=verdict.output_id, is_overruled=True).update(is_overruled=False)
    _rest_or_wake(result.lesson.item for result in _results_of(verdict))


def rested_by(verdict: Verdict) -> list[MemoryItem]:
    """List the lessons whose checks the verdict overruled, and which now rest."""
    if not verdict.approves:
        return []
    overruled = CheckResult.objects.filter(output=verdict.output_id, is_overruled=True)
    resting = MemoryItem.objects.active().filter(
        pk__in=overruled.values("lesson__item"), check_is_resting=True
    )
    return list(resting.select_related("current").defer("current__embedding").order_by("created_at"))


def times_overruled(item: MemoryItem) -> tuple[int, int]:
    """Count how often its check was overruled of late, and how often it was upheld from then on.

    Both start again when the check or the situation changes, and when somebody keeps the lesson.
    """
    alike = item.versions.filter(when=item.current.when, check_json=item.current.check_json)
    results = CheckResult.objects.filter(lesson__in=list(alike.values_list("pk", flat=True)))
    # Outputs that still wait say nothing yet, and a long queue would crowd out those that do.
    judged = results.filter(Exists(Verdict.objects.standing().filter(output=OuterRef("output"))))
    latest = judged.order_by("-id").values_list("output", "is_overruled")[:LATEST_OUTPUTS]
    outputs = [pk for pk, is_overruled in latest if is_overruled]
    standing = item.changes.filter(undone_at=None)
    kept_at = standing.filter(action=Action.KEEP).aggregate(last=Max("created_at"))["last"]
    approvals = Verdict.objects.standing().approvals().filter(output__in=outputs)
    times = approvals.filter(Q(created_at__gt=kept_at) if kept_at else Q()).values_list(
        "created_at", flat=True
    )
    if not times:
        return 0, 0
    return len(times), standing.filter(action__in=_REPEATS, created_at__gt=min(times)).count()


def _rest_or_wake(items: Iterable[MemoryItem]) -> None:
    for item in items:
        overruled, upheld = times_overruled(item)
        rests = overruled >= OVERRULINGS_TO_REST and overruled > upheld
        if rests != item.check_is_resting:
            MemoryItem.objects.filter(pk=item.pk).change(check_is_resting=rests)


def _results_of(verdict: Verdict) -> list[CheckResult]:
    """List the output's results under lessons that are still in use."""
    results = CheckResult.objects.filter(output=verdict.output_id, lesson__item__is_active=True)
    found = results.select_related("lesson__item__current")
    return list(found.defer("lesson__embedding", "lesson__item__current__embedding"))
