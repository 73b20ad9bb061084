"""Merges, splits, new lessons and undos in any order."""

import random

import pytest

from foundation.errors import Refused
from supervision.proposals.drafts import Edits, draft_change, edit_proposal, merge_workspaces
from supervision.proposals.models import Proposal
from supervision.proposals.services import accept_proposal, undo_proposal
from tests.supervision.proposals.teams import BILLING, actor, draft, memory_of, queue, settle
from tests.team import fresh, lessons_of
from workspaces.memory.services import add_example, add_lesson
from workspaces.models import Workspace

# Twins and opposites, so that merges have something to join and to settle.
SHARED = ["Sign every letter.", "Always use bullets.", "Never use bullets."]
WORDS = "apples bridges candles dolphins engines forests glaciers harbours islands jackets".split()


class Team:
    def __init__(self, admin, seed):
        self.by, self.chance, self.made, self.taught = actor(admin), random.Random(seed), [], []
        self.founders = [admin.create_workspace(name, BILLING) for name in "ABC"]
        for workspace in self.founders:
            for lesson in self.chance.sample(SHARED[:2] if self.chance.random() < 0.5 else SHARED[::2], 2):
                add_lesson(workspace, lesson, by=self.by)
            add_example(workspace, f"Task of {workspace}", "Done.", by=self.by)
            queue(admin, workspace, [f"Queued in {workspace}"])

    def state(self):
        return {
            each.name: (
                each.mission.text,
                memory_of(each),
                sorted(each.tasks.filter(state="queued").values_list("brief", flat=True)),
            )
            for each in Workspace.objects.lasting()
        }

    def change(self):
        workspace, *others = self.chance.sample(lasting := list(Workspace.objects.lasting()), len(lasting))
        if others and self.chance.random() < 0.65:
            proposal = merge_workspaces(others[0], workspace, by=self.by)
        else:
            proposal = draft_change(Proposal.Kind.SPLIT, by=self.by, workspace=workspace, about="zebras")
            lessons = workspace.memory.lessons().active().order_by("current__text")
            edits = Edits(new_name=f"Split {len(self.made)}", lesson_ids=[item.id for item in lessons[:1]])
            edit_proposal(proposal, edits, by=self.by)
            accept_proposal(proposal, by=self.by)
        self.made.append(proposal)
        settle()
        return proposal

    def teach(self):
        self.taught.append(lesson := f"Mention {WORDS[len(self.taught)]}.")
        add_lesson(self.chance.choice(Workspace.objects.lasting()), lesson, by=self.by)

    def undo_any(self):
        """False once nothing is left to undo. Until then, one at least must be possible."""
        standing = [each for each in self.made if fresh(each).state == "accepted"]
        for proposal in self.chance.sample(standing, len(standing)):
            try:
                undo_proposal(proposal, by=self.by)
            except Refused:
                continue
            settle()
            return True
        assert not standing
        return False


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_undo_restores_the_team_whatever_came_between(admin, seed):
    team = Team(admin, seed)
    at_first = team.state()

    for _ in range(4):
        before, proposal = team.state(), team.change()
        involved, after = {each.name for each in proposal.workspaces}, team.state()
        assert all(after[name] == before[name] for name in before.keys() - involved)
        match team.chance.choice(["undo it", "undo any", "teach", "go on", "go on"]):
            case "undo it":
                undo_proposal(proposal, by=team.by)
                settle()
                assert team.state() == before
            case "undo any":
                team.undo_any()
            case "teach":
                team.teach()
    while team.undo_any():
        pass

    at_last = team.state()
    assert at_last.keys() == at_first.keys()
    assert {each for workspace in team.founders for each in lessons_of(workspace)} >= set(team.taught)
    for name, (_, memory, queued) in at_last.items():
        old = [item for item in memory if item[1] not in team.taught]
        assert (old, queued) == at_first[name][1:]


def test_a_split_leaves_the_old_scope_behind_even_if_the_mission_is_a_list(admin):
    workspace = admin.create_workspace("Support", "1. Answer questions on billing.\n2. Be brief.")

    proposal = draft(admin, "split", workspace, about="flights")

    assert proposal.new_mission == "Handle requests about flights.\n\n2. Be brief."
