"""When a workspace loses sampled review: after bad verdicts, or when its setup changes."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from django.db.models import Case, F, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from foundation.llm.models import ChatModel
from foundation.statistics import Rate
from reviews.sampling.models import Autonomy, Screening, SetupChange
from workspaces.models import Workspace

Outcome = Screening.Outcome
LOOKED_AT = 200
# Three would stop a sound worker too often, and five a failing one later: see benchmarks/sampled_review.py.
MARGIN = 4
Setup = dict[str, Any]
_Kind, _Policy = SetupChange.Kind, Workspace.ReviewPolicy
_OWN = ("mission_version", "runner", "shape_kind", "shape_spec", "review_policy")
_OF_MODEL = {"model_name": "name", "model_url": "base_url"}
FIELDS = (*_OWN, *_OF_MODEL)


def why_alarmed(autonomy: Autonomy, screening: Screening) -> str:
    """Say why the verdict on `screening` brings full review back, if it does. It tests cumulative sums."""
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
    """Return the percentage that may be corrected. These are picked for being hard, and people see them all,
    so only failing at most of them counts."""
    return 100 - threshold // 2


def bad_stretch(approvals: Iterable[bool | None], allowed_percent: int) -> Rate | None:
    """Count the corrections in the first stretch that has `MARGIN` more of them than the allowed share."""
    bad = length = 0
    for was_approved in approvals:
        bad, length = bad + (was_approved is False), length + 1
        excess = 100 * bad - allowed_percent * length
        if excess >= 100 * MARGIN:
            return Rate(bad, length)
        if excess <= 0:
            bad = length = 0
    return None


def setup_of(workspace_id: str) -> Setup:
    return _with_models().filter(pk=workspace_id).values(*FIELDS).get()


def changes_between(old: Autonomy, new: Setup) -> dict[str, str]:
    """Write a sentence for each kind of change that makes the old record no guide to new work."""
    changes: dict[str, str] = {}
    if old.mission_version != new["mission_version"]:
        changes["mission"] = f"The mission changed to version {new['mission_version']}."
    if old.runner != new["runner"]:
        runner = Workspace.Runner(new["runner"]).label
        changes[_Kind.RUNNER] = f"The runner changed to {runner[0].lower()}{runner[1:]}."
    elif old.model_name != new["model_name"]:
        name = new["model_name"]
        changes[_Kind.MODEL] = f"The model changed to {name}." if name else "The model was removed."
    elif old.model_url != new["model_url"]:
        changes[_Kind.MODEL] = f"The model {old.model_name} moved to another server."
    if (old.shape_kind, old.shape_spec) != (new["shape_kind"], new["shape_spec"]):
        changes[_Kind.SHAPE] = "The output shape changed."
    # A record earned behind the judge says nothing of the work without it. The other way round, it holds.
    policies = (old.review_policy, new["review_policy"])
    if policies[0] != policies[1] and policies != (_Policy.PERSON, _Policy.SUPERVISOR_FIRST):
        changes[_Kind.POLICY] = f"Who reviews changed to “{_Policy(policies[1]).label}”."
    return changes


@cache
def changed_workspaces() -> QuerySet[Workspace]:
    """Find those whose setup has changed unnoticed. Built once, which takes longer than running it."""
    same = _with_models().filter(**{f"autonomy__{name}": F(name) for name in FIELDS})
    return Workspace.objects.exclude(pk__in=same.values("pk")).order_by()


def _with_models() -> QuerySet[Any]:
    default = ChatModel.objects.filter(is_default=True).order_by()
    columns = {
        name: Case(
            When(runner=Workspace.Runner.EXTERNAL, then=Value("")),
            default=Coalesce(f"model__{column}", Subquery(default.values(column)), Value("")),
        )
        for name, column in _OF_MODEL.items()
    }
    return Workspace.objects.order_by().annotate(**columns)
