"""At the default settings, a team with few samples and outcomes is neither timid nor rash."""

import pytest

from agentrq.starters import starters
from foundation.accounts.actors import COMMAND_LINE
from supervision.routing.models import Guess
from supervision.routing.router import preview
from tests.supervision.routing.requester import FLIGHT, ask, decision_of
from workspaces.models import Workspace
from workspaces.services import create_workspace

pytestmark = pytest.mark.usefixtures("db")


def previewed(text):
    return preview(text, Workspace.objects.all())


def test_the_starters_take_their_own_work_and_leave_what_is_unrelated(embeddings):
    for starter in starters():
        create_workspace(starter.name, mission=starter.mission, by=COMMAND_LINE)

    assert previewed("My parcel is a week late.").workspace.name == "Support triage"
    assert previewed("Book me a flight to Rome").confidence < 0.65


def test_vague_sentences_cast_no_doubt_but_one_that_points_elsewhere_does(team, embeddings):
    clear = "The bread did not rise in the oven."
    vague = (
        "It was a busy day and we had guests. We waited for an hour and asked for help. "
        "Nobody could tell us what to do about it."
    )
    elsewhere = "My suitcase was lost at the airport."

    assert previewed(f"{clear} {vague}").confidence > 0.95
    assert previewed(f"{clear} {elsewhere}").workspace is None


def test_early_mistakes_fade_as_the_team_gets_it_right(admin, team):
    guess = vars(decision_of(ask(admin, FLIGHT)).guesses.get())
    copy = {name: guess[name] for name in ("decision_id", "workspace_ids", "made_with", "odds", "confidence")}
    Guess.objects.bulk_create(Guess(**copy, was_right=number >= 150) for number in range(450))

    assert previewed(FLIGHT).workspace == team.travel
