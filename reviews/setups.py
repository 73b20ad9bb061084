"""What a workspace's record was earned with, and how that differs from what it works with now."""

from functools import cache
from typing import Any

from django.db.models import Case, F, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from foundation.llm.models import ChatModel
from reviews.models.autonomy import Autonomy, SetupChange
from workspaces.models import Workspace

Setup = dict[str, Any]
_Kind, _Policy = SetupChange.Kind, Workspace.ReviewPolicy
_OWN = ("mission_version", "runner", "shape_kind", "shape_spec", "review_policy")
_OF_MODEL = {"model_name": "name", "model_url": "base_url"}
FIELDS = (*_OWN, *_OF_MODEL)


def setup_of(workspace_id: str) -> Setup:
    return _with_models().filter(pk=workspace_id).values(*FIELDS).get()


def changed_workspaces() -> QuerySet[Workspace]:
    """Those whose setup has changed unnoticed."""
    return _changed().all()


def changes_between(old: Autonomy, new: Setup) -> dict[str, str]:
    """A sentence for each kind of change that makes the old record no guide to new work."""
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
def _changed() -> QuerySet[Workspace]:
    """Built once, since that takes longer than running it."""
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
