"""Earning sampled review, taking it up, and losing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import SYSTEM, Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import NotAllowed, Refused
from foundation.statistics import Rate
from reviews.models import Verdict, VerdictQuerySet
from reviews.sampling.models import Autonomy, Screening, SetupChange
from reviews.sampling.rules import Setup, changed_workspaces, changes_between, setup_of, why_alarmed
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need

Notice = Autonomy.Notice
# So that the mistakes of its first days do not count against a worker for ever.
WINDOW = 200
# A perfect record of `WINDOW` verdicts has a lower bound of 98.1%.
THRESHOLDS = range(50, 99)
SHARES = range(1, 101)
MISSIONS_KEPT = 10


def start_sampling(workspace: Workspace, share: int, *, by: Actor, check: VersionCheck = any_version) -> None:
    """Accept the offer, or change the share, in percent, of familiar tasks that still go to people."""
    _require_human_admin(by, workspace)
    _check_percent("share", share, SHARES)
    with _changing(workspace) as autonomy:
        check()
        if not autonomy.is_earned:
            raise Refused("This workspace has not earned sampled review, or no longer has.")
        if not autonomy.is_on:
            autonomy.started_at, autonomy.started_by = timezone.now(), by.name
            autonomy.is_declined, autonomy.ended_at, autonomy.ended_because = False, None, ""
        _set_share(autonomy, share)
        _notify(autonomy, "")
        audit(by, "start_sampled_review", workspace.id, share=share, threshold=autonomy.threshold)


def stop_sampling(workspace: Workspace, *, by: Actor) -> None:
    """Bring full review back. Sampling can start again while the record holds, but is not offered again."""
    by.require(Role.ADMIN, workspace.id)
    with _changing(workspace) as autonomy:
        if autonomy.is_on:
            autonomy.is_declined = True
            _end(autonomy, f"{by.name} switched sampled review off.", by)
            _recount(autonomy)


def decline_offer(workspace: Workspace, *, by: Actor) -> None:
    _require_human_admin(by, workspace)
    with _changing(workspace) as autonomy:
        if autonomy.is_on:
            raise Refused(f"{autonomy.started_by} has already switched sampled review on.")
        autonomy.is_declined = True
        _recount(autonomy)
        audit(by, "decline_sampled_review", workspace.id)


def dismiss_notice(workspace: Workspace, *, by: Actor) -> None:
    """Take away the notice of why full review is back."""
    _require_human_admin(by, workspace)
    with _changing(workspace) as autonomy:
        if autonomy.notice == Notice.ENDED:
            _notify(autonomy, "")


def set_threshold(
    workspace: Workspace, threshold: int, *, by: Actor, check: VersionCheck = any_version
) -> None:
    _require_human_admin(by, workspace)
    _check_percent("threshold", threshold, THRESHOLDS)
    with _changing(workspace) as autonomy:
        check()
        if threshold == autonomy.threshold:
            return
        autonomy.threshold, autonomy.is_declined = threshold, False
        if autonomy.is_on and not autonomy.is_earned:
            _end(autonomy, f"{by.name} raised the threshold to {threshold}%.", by)
        _recount(autonomy)
        audit(by, "set_review_threshold", workspace.id, threshold=threshold)


def restore_record(workspace: Workspace, *, by: Actor) -> None:
    """Give a workspace whose mission is an earlier one again the record that it had earned with that one.

    Sampled review resumes if it was on then, and is still earned and wanted. Only a person resumes it.
    """
    by.require(Role.ADMIN, workspace.id)
    with _changing(workspace) as autonomy:
        same = workspace.missions.filter(version__in=list(autonomy.earlier), text=workspace.mission.text)
        if (mission := same.order_by("version").last()) is None:
            return
        then = autonomy.earlier[str(mission.version)]
        autonomy.counts_from = datetime.fromisoformat(then["counts_from"])
        autonomy.approved, autonomy.reviewed = then["record"]
        if then["share"] and autonomy.is_earned and not autonomy.is_declined and by.kind == ActorKind.PERSON:
            autonomy.started_at = datetime.fromisoformat(then["started_at"])
            autonomy.started_by, autonomy.ended_at, autonomy.ended_because = then["started_by"], None, ""
            _set_share(autonomy, then["share"])
            _notify(autonomy, "")
            audit(by, "start_sampled_review", workspace.id, share=then["share"], threshold=autonomy.threshold)
        _recount(autonomy)


def follow_verdict(verdict: Verdict) -> None:
    """Update the workspace's record, in the transaction that records or undoes the verdict."""
    if not verdict.is_first or verdict.is_automatic:
        return
    autonomy = up_to_date(verdict.workspace_id)
    screening = _follow_screening(verdict) if autonomy.started_at else None
    if autonomy.is_on and screening and (reason := why_alarmed(autonomy, screening)):
        _start_over(autonomy, f"{reason} That is too many for a threshold of {autonomy.threshold}%.")
    _recount(autonomy)
    autonomy.save()


def follow_setups() -> None:
    """Notice changed setups. A new default model reaches workspaces without any change to their rows."""
    for workspace_id in list(changed_workspaces().values_list("id", flat=True)):
        with transaction.atomic():
            lock_workspace(workspace_id)
            up_to_date(workspace_id)


def autonomy_of(workspace: Workspace) -> Autonomy:
    """Return the workspace's record for showing, without bringing it up to date."""
    return Autonomy.objects.select_related("workspace").filter(workspace=workspace).first() or Autonomy(
        workspace=workspace, counts_from=workspace.created_at
    )


def up_to_date(workspace_id: str) -> Autonomy:
    """Return the record after noticing any new setup, lest a decision rest on a signal. Hold the lock."""
    setup = setup_of(workspace_id)
    autonomy = Autonomy.objects.select_related("workspace").filter(workspace=workspace_id).first()
    if autonomy is None:
        return Autonomy.objects.create(workspace_id=workspace_id, counts_from=timezone.now(), **setup)
    if any(getattr(autonomy, name) != value for name, value in setup.items()):
        _adopt(autonomy, setup)
    return autonomy


def evidence_for(autonomy: Autonomy) -> VerdictQuerySet:
    """Find people's first-pass verdicts on work of the present setup, newest first."""
    verdicts = Verdict.objects.first_pass().by_people().filter(workspace=autonomy.workspace_id)
    return verdicts.filter(worked_at__gte=autonomy.counts_from).order_by("-worked_at")


def approvals_needed(autonomy: Autonomy) -> int:
    """Count how many more approvals in a row would earn sampled review."""
    approvals = _latest_approvals(autonomy)
    for more in range(WINDOW):
        kept = approvals[: WINDOW - more]
        if 100 * Rate(sum(kept) + more, len(kept) + more).low >= autonomy.threshold:
            return more
    return WINDOW


def _latest_approvals(autonomy: Autonomy) -> list[bool]:
    kinds = evidence_for(autonomy).values_list("kind", flat=True)[:WINDOW]
    return [kind == Verdict.Kind.APPROVE for kind in kinds]


@contextmanager
def _changing(workspace: Workspace) -> Iterator[Autonomy]:
    with transaction.atomic():
        lock_workspace(workspace.id)
        autonomy = up_to_date(workspace.id)
        yield autonomy
        autonomy.save()


def _follow_screening(verdict: Verdict) -> Screening | None:
    screening = Screening.objects.filter(task=verdict.task_id).first()
    if screening:
        counts = verdict.undone_at is None and verdict.cause == Verdict.Cause.WORKER
        screening.was_approved = verdict.kind == Verdict.Kind.APPROVE if counts else None
        screening.is_by_person = verdict.by_kind == ActorKind.PERSON
        if screening.outcome == Screening.Outcome.PASSED:
            screening.outcome = Screening.Outcome.REOPENED
        screening.save()
    return screening


def _adopt(autonomy: Autonomy, setup: Setup) -> None:
    changes = changes_between(autonomy, setup)
    standing = {
        "counts_from": autonomy.counts_from.isoformat(),
        "record": [autonomy.approved, autonomy.reviewed],
        "share": autonomy.workspace.review_sample,
        "started_at": autonomy.started_at and autonomy.started_at.isoformat(),
        "started_by": autonomy.started_by,
    }
    earlier = autonomy.earlier | {str(autonomy.mission_version): standing}
    for name, value in setup.items():
        setattr(autonomy, name, value)
    SetupChange.objects.bulk_create(
        SetupChange(workspace_id=autonomy.workspace_id, kind=kind, text=text)
        for kind, text in changes.items()
        if kind in SetupChange.Kind.values
    )
    if changes:
        _start_over(autonomy, " ".join(changes.values()))
        _recount(autonomy)
    if list(changes) == ["mission"]:
        autonomy.earlier = {
            version: earlier[version] for version in sorted(earlier, key=int)[-MISSIONS_KEPT:]
        }
    autonomy.save()


def _recount(autonomy: Autonomy) -> None:
    """Count the record again, and make the offer or withdraw it."""
    if autonomy.is_on:
        return
    approvals = _latest_approvals(autonomy)
    autonomy.approved, autonomy.reviewed = sum(approvals), len(approvals)
    if autonomy.is_earned and not autonomy.is_declined:
        _notify(autonomy, Notice.OFFER)
    elif autonomy.notice == Notice.OFFER:
        _notify(autonomy, "")


def _start_over(autonomy: Autonomy, reason: str) -> None:
    autonomy.counts_from, autonomy.earlier = timezone.now(), {}
    if autonomy.is_on:
        _end(autonomy, reason, SYSTEM)


def _end(autonomy: Autonomy, reason: str, by: Actor) -> None:
    autonomy.ended_at, autonomy.ended_because = timezone.now(), reason
    _set_share(autonomy, None)
    if by.kind != ActorKind.PERSON:
        _notify(autonomy, Notice.ENDED)
    audit(by, "end_sampled_review", autonomy.workspace_id)


def _set_share(autonomy: Autonomy, share: int | None) -> None:
    autonomy.workspace.review_sample = share
    autonomy.workspace.save(update_fields=["review_sample"])


def _notify(autonomy: Autonomy, notice: str) -> None:
    if notice == autonomy.notice:
        return
    autonomy.notice = notice
    about = {"kind": Need.Kind.AUTONOMY, "subject_id": autonomy.workspace_id}
    Need.objects.filter(**about).delete()
    if notice:
        Need.objects.create(workspace_id=autonomy.workspace_id, role=Role.ADMIN, **about)


def _require_human_admin(by: Actor, workspace: Workspace) -> None:
    by.require(Role.ADMIN, workspace.id)
    if by.kind != ActorKind.PERSON:
        raise NotAllowed("Only a person can decide that people review less.")


def _check_percent(name: str, value: int, allowed: range) -> None:
    if value not in allowed:
        raise Refused(f"The {name} must be a whole number from {allowed[0]} to {allowed[-1]}.", field=name)
