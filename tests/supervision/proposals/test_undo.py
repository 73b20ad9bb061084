"""What an undo gives back besides the change itself."""

import pytest

from reviews.sampling.services import autonomy_of, follow_setups
from tests.reviews.sampling import records
from tests.supervision.proposals.teams import BILLING, FLIGHTS, asked, decide, look, merge, none_fits
from tests.team import fresh
from tests.workspaces.supervisor import call


@pytest.fixture
def trusted(admin, workspace, model):
    records.earn(admin, workspace)
    records.decide(admin, workspace, "start", share=20)
    return workspace


def standing(workspace):
    follow_setups()
    autonomy = autonomy_of(fresh(workspace))
    return autonomy.reviewed, workspace.review_sample, records.is_told(workspace)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_undoing_merges_gives_back_the_record_and_sampled_review(admin, trusted, order):
    merges = []
    for name in ("Billing", "Travel"):
        merges.append(merge(admin, admin.create_workspace(name, f"See to {name}."), trusted))
        assert standing(trusted) == (0, None, True)

    for place in order:
        decide(admin, merges[place], "undo")

    assert standing(trusted) == (4, 20, False)
    assert records.give(admin, records.handed_in(admin, trusted, records.STRANGE)).state == "approved"
    assert standing(trusted) == (4, 20, False)


def test_an_agents_undo_gives_back_the_record_and_leaves_sampling_to_a_person(admin, trusted):
    proposal = merge(admin, admin.create_workspace("Billing", BILLING), trusted)

    call("decideProposal", id=proposal.id, decision="undo")

    assert standing(trusted) == (4, None, True)
    assert autonomy_of(trusted).notice == "offer"


def test_a_record_does_not_come_back_after_another_change_of_setup(admin, trusted):
    proposal = merge(admin, admin.create_workspace("Billing", BILLING), trusted)
    follow_setups()
    admin.configure(trusted, shape_kind="choice", choices="yes\nno")

    decide(admin, proposal, "undo")

    assert standing(trusted)[:2] == (0, None)


def test_requests_that_go_back_to_waiting_keep_their_marks(admin):
    admin.create_workspace("Billing", BILLING)
    requests = asked(admin, FLIGHTS[:10])
    none_fits(admin, requests[:4])

    def state():
        home = admin.get("/").text
        return [(fresh(each).state, each.none_fits_at, f"request-{each.id}" in home) for each in requests]

    before, (proposal,) = state(), look(admin)
    decide(admin, proposal, "accept")
    assert {each[:2] for each in state()} == {("running", None)}

    decide(admin, proposal, "undo")

    assert state() == before
