"""An admin's own draft of a change, and their edits to any proposal."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused, checked_text
from foundation.text import one_line
from supervision.proposals.changes.memory import lessons_for, with_lessons
from supervision.proposals.detection.clusters import Space, Text
from supervision.proposals.detection.findings import Finding, work_of
from supervision.proposals.detection.unrouted import unserved_work
from supervision.proposals.models import Proposal, changing_the_team
from supervision.proposals.services import accept_proposal, deciding, save, why_overtaken
from supervision.proposals.wording import set_change, word_plainly
from workspaces.models import Workspace

Kind = Proposal.Kind
MATCHES = 0.3
NEEDS_OTHER = (Kind.REDIRECT, Kind.MERGE, Kind.PREFER)
# Two answers to one observation.
ALTERNATIVES = {
    Kind.NARROW: Kind.SPLIT,
    Kind.SPLIT: Kind.NARROW,
    Kind.REDIRECT: Kind.ADOPT,
    Kind.ADOPT: Kind.REDIRECT,
}


@dataclass(frozen=True)
class Edits:
    """Changes to a proposal. None leaves a part as it is."""

    new_name: str | None = None
    new_mission: str | None = None
    revised_mission: str | None = None
    task_ids: Sequence[str] | None = None
    request_ids: Sequence[str] | None = None
    lesson_ids: Sequence[str] | None = None


def draft_change(
    kind: Kind,
    *,
    by: Actor,
    workspace: Workspace | None = None,
    other: Workspace | None = None,
    about: str = "",
) -> Proposal:
    """Draft a proposal for the kind of work that `about` describes. Nothing changes until it is accepted."""
    by.require_account_admin()
    workspace = None if kind == Kind.CREATE else workspace
    other = other if kind in (*NEEDS_OTHER, Kind.NARROW) else None
    _check_workspaces(kind, workspace, other)
    about = checked_text(about, "about", limits.TITLE, required=False)
    if not about and kind != Kind.MERGE:
        raise Refused("Say which kind of work it is about.", field="about")
    proposal = Proposal(**by.signature)
    set_change(proposal, _finding(kind, workspace, other, one_line(about, limits.TITLE).rstrip(".")))
    proposal.evidence_ids = proposal.task_ids + proposal.request_ids
    if reason := why_overtaken(proposal):
        raise Refused(reason)
    with changing_the_team():
        save(proposal)
        audit(by, "draft_change", proposal.id, kind=kind)
    proposal.refresh_from_db()
    return proposal


def merge_workspaces(source: Workspace, target: Workspace, *, by: Actor, mission: str = "") -> Proposal:
    """Draft a merge and accept it at once."""
    with changing_the_team():
        proposal = draft_change(Kind.MERGE, by=by, workspace=target, other=source)
        if mission.strip():
            edit_proposal(proposal, Edits(revised_mission=mission), by=by)
        accept_proposal(proposal, by=by)
    return proposal


def edit_proposal(
    proposal: Proposal,
    edits: Edits,
    *,
    by: Actor,
    version: int | None = None,
    check: VersionCheck = any_version,
) -> None:
    """Edit a proposal. Later looks then update its evidence, but not the change."""
    with deciding(proposal, by, "edit_proposal", version):
        check()
        _edit(proposal, edits)


def switch_remedy(
    proposal: Proposal,
    *,
    by: Actor,
    other: Workspace | None = None,
    edits: Edits | None = None,
    version: int | None = None,
) -> None:
    """Switch from narrowing to splitting, from redirecting to adopting, or back, and then make the
    `edits`."""
    by.require_account_admin()
    lessons = []
    if proposal.workspace and proposal.kind == Kind.NARROW:
        lessons = lessons_for(proposal.workspace, proposal.task_ids, Space())
    with deciding(proposal, by, "edit_proposal", version):
        if proposal.kind not in ALTERNATIVES:
            raise Refused("This kind of proposal has no alternative.")
        proposal.kind = kind = ALTERNATIVES[Kind(proposal.kind)]
        proposal.other = None if kind == Kind.SPLIT else other or proposal.other
        _check_workspaces(kind, proposal.workspace, proposal.other)
        for each in proposal.workspaces:
            proposal.based_on.setdefault(each.id, each.mission_version)
        proposal.lesson_ids = lessons
        word_plainly(proposal)
        _edit(proposal, edits or Edits())


def _finding(kind: Kind, workspace: Workspace | None, other: Workspace | None, about: str) -> Finding:
    if kind == Kind.MERGE:
        return Finding(kind, workspace, other)
    space = Space()
    if workspace is None or kind == Kind.EXPAND:
        waiting = [each.text for each in unserved_work(space) if each.is_waiting]
        return Finding(kind, workspace, topics=[about], request_ids=_matching(about, waiting, space))
    task_ids = _matching(about, work_of(workspace, space).tasks, space)
    return with_lessons(Finding(kind, workspace, other, topics=[about], task_ids=task_ids), space)


def _matching(about: str, texts: Sequence[Text], space: Space) -> list[str]:
    likeness = space.likeness([space.unstored(about)], texts)[0]
    return [texts[place].id for place in (-likeness).argsort(kind="stable") if likeness[place] >= MATCHES]


def _check_workspaces(kind: Kind, workspace: Workspace | None, other: Workspace | None) -> None:
    if workspace is None and kind != Kind.CREATE:
        raise Refused("Choose a workspace.", field="workspace")
    if other is None and kind in NEEDS_OTHER:
        raise Refused("Choose the other workspace too.", field="other")
    if other and other == workspace:
        raise Refused("Choose two different workspaces.", field="other")
    if closed := next((each for each in (workspace, other) if each and each.why_closed), None):
        raise Refused(closed.why_closed)
    if temporary := next((each for each in (workspace, other) if each and each.is_temporary), None):
        raise Refused(f"{temporary} is a temporary specialist. Keep it first.")


def _checked(text: str, field: str) -> str:
    noun, limit = ("name", limits.NAME) if field == "new_name" else ("mission", limits.MISSION)
    try:
        return checked_text(text, noun, limit)
    except Refused as refusal:
        raise Refused(str(refusal), field=field) from refusal


def _among_choices(proposal: Proposal, name: str, chosen: set[str]) -> list[str]:
    """Check the ids of an edit against those that it may choose among, and put them in their order."""
    choices: list[str] = proposal.offered.get(name, [])
    owner = {Kind.SPLIT: proposal.workspace, Kind.MERGE: proposal.other}.get(Kind(proposal.kind))
    if name == "lesson_ids" and owner:
        choices = list(owner.memory.lessons().active().values_list("id", flat=True))
    if unknown := chosen.difference(choices):
        first = one_line(min(unknown), 20)
        raise Refused(f"“{first}” is not among those that this proposal concerns.", field=name)
    return [each for each in choices if each in chosen]


def _edit(proposal: Proposal, edits: Edits) -> None:
    if not proposal.makes_workspace and (edits.new_name or edits.new_mission):
        raise Refused("This proposal makes no new workspace, so there is none to name or give a mission.")
    if not proposal.workspace and edits.revised_mission:
        raise Refused("This proposal revises no mission. It only makes a new workspace.")
    if edits.new_name is not None and proposal.makes_workspace:
        name = _checked(" ".join(edits.new_name.split()), "new_name")
        if Workspace.objects.active().filter(name__iexact=name).exists():
            raise Refused(f"The name “{name}” is taken.", field="new_name")
        proposal.new_name = name
    if edits.new_mission is not None and proposal.makes_workspace:
        proposal.new_mission = _checked(edits.new_mission, "new_mission")
    if edits.revised_mission is not None and proposal.workspace:
        proposal.revised_mission = _checked(edits.revised_mission, "revised_mission")
    for name in ("task_ids", "request_ids", "lesson_ids"):
        if (ids := getattr(edits, name)) is not None:
            setattr(proposal, name, _among_choices(proposal, name, set(ids)))
    proposal.is_edited, proposal.version = True, proposal.version + 1
    proposal.routing, proposal.prepare_at = None, Now()
