"""Takes in the changes that outside agents make, and tells `agentrq work` what it needs for its worktrees."""

import base64

from foundation import limits
from foundation.errors import Refused
from foundation.git import is_branch_name, is_commit
from foundation.text import storable
from tasks.checks.rounds import Round
from tasks.code.branches import rejected_on, starting_point
from tasks.code.models import Change, ChangeQuerySet, Repository
from tasks.external import protocol
from tasks.external.reservations import working_on
from tasks.lifecycle import changing
from tasks.models import Task
from tasks.states import AWAITING_VERDICT, UNFINISHED
from workspaces.tokens.sessions import Agent

_NO_SUCH_CHANGE = "This task has no such change."


def start_of(task: Task) -> protocol.Start:
    point = starting_point(task)
    change, checkout = point.change, point.checkout
    after_approval = Repository.objects.filter(workspace=task.workspace_id).values_list("after_approval")
    start = protocol.Start(
        branch=point.branch,
        is_review=bool(checkout and checkout.review_ref),
        is_pushed=after_approval.exclude(after_approval=Repository.AfterApproval.KEEP).exists(),
        wants_update=point.wants_update,
        test_command=task.workspace.test_command,
    )
    if change and change.commit and not start.is_review:
        start.change_id, start.commit, start.base = change.id, change.commit, change.base
        start.base_branch, start.is_own, start.since = change.base_branch, point.is_own, point.since
        start.rejected = rejected_on(point.branch, task)
    elif checkout:
        start.base_branch = checkout.base_branch
    return start


def bundle_of(task: Task, request: protocol.GetBundle) -> protocol.Bundle:
    """Give the commits that a task goes on from."""
    change = (
        Change.objects.filter(task__workspace=task.workspace_id, pk=request.change_id).only("bundle").first()
    )
    if change is None:
        raise Refused(_NO_SUCH_CHANGE)
    return protocol.Bundle(data=base64.b64encode(change.bundle).decode())


def new_change(task: Task, *, branch: str, base_branch: str, base: str, commit: str, diff: str) -> Change:
    """Check what an agent says of its change, and return that unsaved."""
    if not is_branch_name(branch):
        raise Refused("The change's branch is not a name that git allows for one.", field="change")
    if base_branch and not is_branch_name(base_branch):
        raise Refused("The change's baseBranch is not a name that git allows for one.", field="change")
    if not (is_commit(base) and is_commit(commit)):
        raise Refused("The change's base and commit must be whole commit ids, in lower case.", field="change")
    _check_size(diff)
    if diff and not diff.startswith("diff --git "):
        raise Refused("The change's diff must be what `git diff BASE COMMIT` prints.", field="change")
    point = starting_point(task)
    if point.checkout and point.checkout.review_ref:
        raise Refused("This task reviews a pull request, so it cannot have a change.", field="change")
    return Change(
        task=task, branch=branch, base_branch=base_branch, base=base, commit=commit, diff=storable(diff)
    )


def begin_change(task: Task, agent: Agent, request: protocol.BeginChange) -> protocol.ChangeId:
    """Store a change without its long parts, which follow. It counts once a result names it."""
    names = request.model_dump(include={"branch", "base_branch", "base", "commit"})
    change = new_change(task, **names, diff="")
    if request.since and not is_commit(request.since):
        raise Refused("The commit before the change must be a whole commit id.")
    for name in ("since", "generated", "test_command", "tests_passed", "test_output"):
        setattr(change, name, getattr(request, name))
    with working_on(task, agent) as run:
        # What was sent twice, or overtaken by a message.
        _unused(task).filter(created_at__gte=run.started_at).only("id").delete()
        change.save()
    return protocol.ChangeId(id=change.id)


def add_to_change(task: Task, agent: Agent, request: protocol.AddToChange) -> None:
    part = request.part
    bundle = _checked_bundle(request.text) if part == "bundle" else b""
    with working_on(task, agent):
        change = _unused(task).filter(pk=request.change_id).only("commit", part).first()
        if change is None:
            raise Refused(_NO_SUCH_CHANGE)
        if part == "bundle":
            if f"\n{change.commit} ".encode() not in bundle.partition(b"\n\n")[0]:
                raise Refused("The bundle does not lead to the change's commit.")
            change.bundle = bundle
        else:
            known = getattr(change, part)
            if request.offset > len(known):
                raise Refused("An earlier piece of the diff is missing.")
            setattr(change, part, known[: request.offset] + request.text)
            _check_size(getattr(change, part))
        change.save(update_fields=[part])


def sent_change(task: Task, change_id: str) -> Change:
    change = task.changes.defer("diff_since", "bundle").filter(pk=storable(change_id)).first()
    if change is None or not change.diff:
        raise Refused(_NO_SUCH_CHANGE)
    return change


def standing_of(agent: Agent, request: protocol.GetStanding) -> protocol.Standing:
    """Say which of these tasks may still need their worktrees, and which changes wait for review."""
    tasks = agent.workspace.tasks.filter(pk__in=request.task_ids, state__in=(*UNFINISHED, *AWAITING_VERDICT))
    rows = list(tasks.values_list("id", "state", "output__change__commit"))
    return protocol.Standing(
        open=[task_id for task_id, _, _ in rows],
        in_review={
            task_id: commit for task_id, state, commit in rows if commit and state in AWAITING_VERDICT
        },
    )


def record_drift(task: Task, request: protocol.ReportDrift) -> None:
    """Note how far the base of a change in review has moved."""
    with changing(task):
        if task.awaits_verdict:
            changes = Change.objects.filter(outputs=task.output_id, commit=request.commit)
            changes.update(behind=request.behind, conflicts=request.conflicts)


def _unused(task: Task) -> ChangeQuerySet:
    """Find the changes that are neither an output's nor a try's."""
    tried = [each.output.change_id for each in Round(task).tries if each.output.change_id]
    return Change.objects.filter(task=task, outputs=None).exclude(pk__in=tried)


def _check_size(diff: str) -> None:
    if len(diff) > limits.DIFF:
        raise Refused(f"The diff has {len(diff):,} characters; the limit is {limits.DIFF:,}.", field="change")


def _checked_bundle(text: str) -> bytes:
    try:
        bundle = base64.b64decode(text, validate=True)
    except ValueError:
        bundle = b""
    if not bundle.startswith((b"# v2 git bundle\n", b"# v3 git bundle\n")):
        raise Refused("That is not a git bundle in base64.")
    if len(bundle) > limits.BUNDLE_BYTES:
        raise Refused(f"The bundle has {len(bundle):,} bytes; the limit is {limits.BUNDLE_BYTES:,}.")
    return bundle
