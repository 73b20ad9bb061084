"""When verdicts under sampled review are bad enough to bring full review back.

Each test is a cumulative sum, which finds a stretch of outputs with `MARGIN` corrections too many.
"""

from collections.abc import Iterable

from foundation.statistics import Rate
from reviews.models.autonomy import Autonomy, Screening

Outcome = Screening.Outcome
LOOKED_AT = 200
# Three would stop a sound worker too often, and five a failing one later: see benchmarks/sampled_review.py.
MARGIN = 4


def why_alarmed(autonomy: Autonomy, screening: Screening) -> str:
    """After a verdict on `screening`. Empty while all is well."""
    if screening.was_approved is not False:
        return ""
    allowed = 100 - autonomy.threshold
    since = Screening.objects.filter(workspace=autonomy.workspace_id, created_at__gte=autonomy.started_at)
    latest = since.order_by("-created_at").values_list("was_approved", flat=True)
    judged = latest.filter(was_approved__isnull=False, is_by_person=True)
    if bad := bad_stretch(judged.filter(outcome=Outcome.DRAWN)[:LOOKED_AT], allowed):
        return f"People corrected {bad.count} in a run of {bad.out_of} random samples."
    # Whoever reopens an output picks one that looks wrong, so those that nobody opened are taken as good.
    familiar = latest.filter(outcome__in=(Outcome.PASSED, Outcome.REOPENED, Outcome.DRAWN))
    later = familiar.filter(created_at__gt=screening.created_at).reverse()[:LOOKED_AT]
    earlier = familiar.filter(created_at__lte=screening.created_at)[:LOOKED_AT]
    if bad := bad_stretch([*list(later)[::-1], *earlier], allowed):
        return f"Reviewers corrected {bad.count} in a run of {bad.out_of} familiar tasks."
    unfamiliar = judged.filter(outcome=Outcome.UNFAMILIAR)[:LOOKED_AT]
    if bad := bad_stretch(unfamiliar, allowed_if_unfamiliar(autonomy.threshold)):
        return f"People corrected {bad.count} in a run of {bad.out_of} unfamiliar tasks."
    return ""


def allowed_if_unfamiliar(threshold: int) -> int:
    """These are picked for being hard, and people see them all, so only failing at most of them counts."""
    return 100 - threshold // 2


def bad_stretch(approvals: Iterable[bool | None], allowed_percent: int) -> Rate | None:
    """The corrections in the first stretch that has `MARGIN` more of them than the allowed share."""
    bad = length = 0
    for was_approved in approvals:
        bad, length = bad + (was_approved is False), length + 1
        excess = 100 * bad - allowed_percent * length
        if excess >= 100 * MARGIN:
            return Rate(bad, length)
        if excess <= 0:
            bad = length = 0
    return None
