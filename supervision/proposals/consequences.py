"""What accepting a proposal would do to work, lessons, triggers and webhooks."""

from collections.abc import Callable

from django.template.defaultfilters import pluralize

from foundation.llm.budgets.amounts import Limits
from supervision.proposals.changes.apply import budget_of
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from tasks.code.services import repository_of
from tasks.states import AWAITING_VERDICT, UNFINISHED
from workspaces.models import Workspace

Kind = Proposal.Kind
NEW = "The new workspace"
# What `integrations_of` calls. Set at start-up by the layer above, which has them.
finder: Callable[[str], set[str]] | None = None


def consequences(proposal: Proposal) -> list[str]:
    workspace, other = proposal.workspace, proposal.other
    if proposal.is_merge and workspace and other:
        return _of_merge(workspace, other)
    if proposal.kind in (Kind.CREATE, Kind.EXPAND):
        waiting = Request.objects.filter(pk__in=proposal.request_ids, state=Request.State.UNROUTED).count()
        handed = _some(waiting, "waiting request")
        return [f"{workspace or NEW} is handed {handed}, and the router learns from them."]
    if workspace is None or proposal.kind == Kind.ADOPT:
        return []
    to = NEW.lower() if proposal.makes_workspace else other.name if other else ""
    return _of_giving_away(proposal, workspace, to)


def _of_giving_away(proposal: Proposal, workspace: Workspace, to: str) -> list[str]:
    lesson = f"belongs to {to}" if to else f"does not belong to {workspace}"
    lines = [f"The router learns from {_some(len(proposal.task_ids), 'task')} that such work {lesson}."]
    if to and proposal.kind != Kind.PREFER:
        queued = workspace.tasks.filter(pk__in=proposal.task_ids).unstarted().count()
        lines.append(f"Queued tasks that go to {to}: {queued:,}. Started ones finish where they are.")
    if proposal.kind == Kind.SPLIT:
        examples = workspace.memory.examples().active().filter(source_task_id__in=proposal.task_ids).count()
        lines.append(
            f"{NEW} gets {_some(examples, 'example')}, and the settings, tools and people of {workspace}."
        )
        if (limits := budget_of(workspace).limits) != Limits():
            lines.append(f"It gets a budget of its own, as large as that of {workspace}: {limits} a month.")
        lines += _of_reference(workspace, NEW)
        if repository := repository_of(workspace):
            lines.append(f"It works on {repository} too. Issues and pull requests still go to {workspace}.")
        if integrations := integrations_of(workspace):
            lines.append(f"Until an admin adds it, it is left out of: {', '.join(sorted(integrations))}.")
        if workspace.is_external:
            lines.append("Its outside agent needs a token of its own.")
    return lines


def _of_merge(kept: Workspace, gone: Workspace) -> list[str]:
    queued = gone.tasks.unstarted().count()
    started = gone.tasks.filter(state__in=(*UNFINISHED, *AWAITING_VERDICT)).count() - queued
    examples = gone.memory.examples().active().count() if kept.keeps_examples else 0
    lines = [
        f"{kept} is given {_some(queued, 'queued task')}, {_some(examples, 'example')}, and what the "
        f"router has learned of {gone}.",
        f"{gone} finishes {_some(started, 'started task')}, whose lessons follow. Then it is "
        "archived, with its history.",
    ]
    lines += _of_reference(gone, kept.name)
    if (repository := repository_of(gone)) and repository.url != str(repository_of(kept)):
        lines.append(f"{kept} does not get {repository}. Its Code tab decides what the queued tasks work on.")
    if repository and (repository.issue_label or repository.reviews_pull_requests):
        lines.append(
            f"Issues and pull requests no longer reach {gone}. Ask for them on the Code tab of {kept}."
        )
    ours, theirs = kept.settings, gone.settings
    names = [name for name in ours if name != "name" and ours[name] != theirs[name]]
    names += ["budget"] if budget_of(kept).limits != budget_of(gone).limits else []
    if names:
        lines.append(f"The settings of {kept} hold. These differ: {', '.join(names).replace('_', ' ')}.")
    if gained := integrations_of(gone) - integrations_of(kept):
        lines.append(f"{kept} takes over, for all its work: {', '.join(sorted(gained))}.")
    ours_only, theirs_only = _people_only_in(kept, gone), _people_only_in(gone, kept)
    if ours_only:
        lines.append(f"These people will see the memory of {gone}, which they cannot now: {ours_only}.")
    if theirs_only:
        lines.append(f"These people cannot see {kept} until an admin adds them: {theirs_only}.")
    if gone.tokens.filter(revoked_at=None).exists():
        lines.append(f"The agents of {gone} are told that it was merged. Their tokens do not open {kept}.")
    return lines


def _of_reference(source: Workspace, to: str) -> list[str]:
    count = source.reference_files.count()
    return [f"{to} gets a copy of the {_some(count, 'reference file')} of {source}."] if count else []


def _people_only_in(workspace: Workspace, other: Workspace) -> str:
    members = workspace.members.exclude(user__memberships__workspace=other).order_by("user__username")
    return ", ".join(members.values_list("user__username", flat=True))


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{pluralize(count)}"


def integrations_of(workspace: Workspace) -> set[str]:
    """Name the triggers, webhooks and channels of a workspace. A merge hands them on; a split does not."""
    return finder(workspace.id) if finder else set()
