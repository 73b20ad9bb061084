"""From cheap to dear: embeddings, a model, a person."""

import pytest

from foundation.llm.models import ChatModel
from foundation.text import estimate_tokens
from supervision.routing.router import route, shortlist
from tests.supervision.routing.requester import (
    FLIGHT,
    MISSIONS,
    PAGE,
    STRAY,
    answer,
    ask,
    decision_of,
    done,
    judge,
    move,
    worker_of,
)
from tests.team import prompt_of
from workspaces.models import Workspace

E_MAIL = """From: Jo <jo@example.com>
Subject: Help

Hi team,

I hope you are all doing well. {}

Best regards,
Jo Smith
Head of Operations, Acme Ltd

This e-mail and any attachments are confidential and intended solely for the addressee."""


def routed(text, may_plan=True):
    return route(text, Workspace.objects.active(), ask=None, may_plan=may_plan)


def test_a_clear_request_is_routed_with_no_model_call(admin, team, model, either_way):
    decision = decision_of(ask(admin, FLIGHT))

    assert model.requests == []
    assert (decision.workspace, decision.decider, decision.task.brief) == (team.travel, "embeddings", FLIGHT)
    assert decision.candidates[0]["name"] == "Travel"
    assert decision.confidence >= 0.75 > decision.candidates[1]["confidence"]
    assert "closest to the mission of Travel" in decision.rationale


def test_embeddings_need_no_shared_word(admin, team, embeddings):
    assert worker_of(ask(admin, "How long should a lasagna stay in the oven?")) == "Kitchen"


def test_a_model_chooses_when_the_embeddings_are_unsure(admin, team, model):
    model.script(answer("Kitchen", reason="Chess players eat."))
    decision = decision_of(ask(admin, STRAY))

    assert (decision.workspace, decision.decider) == (team.kitchen, "model")
    assert "Chess players eat." in decision.rationale
    (call,) = model.requests
    assert all(mission in prompt_of(call) for mission in MISSIONS.values())


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (answer("none fits"), "found that no workspace fits"),
        (answer("unsure"), "was unsure too"),
        (answer("Kitchen", "low"), "suggested Kitchen"),
        (answer("Legal"), "answer was unusable"),
        ("Kitchen, I think.", "answer was unusable"),
    ],
)
def test_any_other_answer_leaves_it_to_a_person(admin, team, model, reply, reason):
    model.default = reply
    request = ask(admin, STRAY)

    assert (request.state, decision_of(request).decider) == ("unrouted", "nobody")
    assert len(decision_of(request).candidates) == 3
    assert reason in admin.read("/")


def test_a_workspace_may_be_named_like_an_answer(admin, team, model):
    odd = admin.create_workspace("unsure", "Deal with odds and ends.")
    model.script(answer("unsure"), answer(f"unsure ({odd.id})"))
    assert [worker_of(ask(admin, STRAY)), worker_of(ask(admin, STRAY))] == [None, "unsure"]


def test_a_very_small_model_is_not_believed(admin, team, model):
    ChatModel.objects.update(name="smollm2:135m")
    model.script(answer("Kitchen"))
    assert ask(admin, STRAY).state == "unrouted"


def test_a_model_that_keeps_being_wrong_is_no_longer_believed(admin, team, model):
    model.default = answer("Kitchen")
    workers = []
    for word in "alpha bravo charlie delta echo foxtrot".split():
        request = ask(admin, word)
        workers.append(worker_of(request))
        if workers[-1]:
            move(admin, decision_of(request).task, team.billing)
    assert (workers[0], workers[-1]) == ("Kitchen", None)


def test_the_prompt_is_bounded_whatever_the_lengths(admin, model):
    for number in range(12):
        admin.create_workspace(f"Team {number}", f"{number}号任务说明。" * 2000)
    model.script(answer("unsure"))
    ask(admin, "First words. " + "𠀀" * 150_000 + " Last words.")

    prompt = prompt_of(model.requests[0])
    assert estimate_tokens(prompt) < 3000
    assert "First words." in prompt
    assert "Last words." in prompt


def test_with_no_workspace_nothing_is_asked(admin, model):
    assert ask(admin, FLIGHT).state == "unrouted"
    assert model.requests == []


def test_the_only_workspace_gets_what_fits_it(admin, model, either_way):
    admin.create_workspace("Travel", MISSIONS["Travel"])
    assert routed(FLIGHT).workspace.name == "Travel"
    assert routed(STRAY).workspace is None


def test_a_text_that_says_nothing_is_not_routed(team, either_way):
    for text in ("?", "\U0001f600", "\ud800\0", "a" * 200_000, ". " * 100_000, "\n" * 200_000):
        assert routed(text).workspace is None
        assert len(shortlist(text, Workspace.objects.all(), 2)) == 2


def test_a_mission_does_not_attract_what_it_rules_out(admin, team):
    admin.create_workspace("Garden", "Look after lawns and hedges. Never book flights.")
    post = admin.create_workspace("Post", "Help people who never got their parcel.")
    assert routed(FLIGHT).workspace == team.travel
    assert routed("I never got my parcel").workspace == post


def test_a_new_mission_counts_at_once(admin, team, either_way):
    assert routed(STRAY).workspace is None
    admin.submit(
        f"/workspaces/{team.kitchen.id}/mission/",
        mission="Know chess and its olympiads.",
        reason="New",
        based_on=1,
    )
    assert routed(STRAY).workspace == team.kitchen


def test_separate_jobs_for_different_workers_need_a_plan(team, either_way):
    for text in (f"{FLIGHT}, and then find a recipe for baking bread", f"1. {FLIGHT}\n2. Refund my invoice"):
        assert routed(text).needs_plan
        assert not routed(text, may_plan=False).needs_plan


def test_background_and_pasted_text_need_no_plan(team, either_way):
    jobs = "Book a flight to Lisbon. Refund my invoice. Find a recipe."
    for text in (
        "Book a flight to Lisbon. Find a hotel too. The invoice goes to my employer. Keep the charges low.",
        f"Summarise this message: {jobs}",
        E_MAIL.format(jobs),
        f"Review the change.\n```diff\n{jobs}\n```",
    ):
        assert not routed(text).needs_plan


def test_the_model_may_ask_for_a_plan_only_if_one_is_allowed(admin, team, model):
    model.default = answer("needs several workers")
    assert ask(admin, STRAY, planning="never").state == "unrouted"
    assert ask(admin, STRAY).state == "proposed"


def test_the_shortlist_has_the_worker_for_a_small_part(admin, team, either_way):
    admin.create_workspace("Trips", "Plan trips: hotels, sights and maps.")
    text = "Book a flight. Book a hotel and a train. Check the visa and luggage rules. Refund my invoice."
    assert team.billing in [candidate.workspace for candidate in shortlist(text, Workspace.objects.all(), 3)]
    assert len(shortlist(text, Workspace.objects.all(), 9)) == 4


def test_a_pasted_e_mail_goes_by_its_subject_matter_and_not_by_its_sender(admin, team, embeddings):
    first = ask(admin, E_MAIL.format("I was charged twice for the last invoice, and I would like a refund."))
    assert worker_of(first) == "Billing"
    judge(admin, done(first), "approve")
    assert (
        routed(E_MAIL.format("My flight was cancelled, so I need a train and a hotel.")).workspace
        == team.travel
    )


def test_one_german_request_does_not_attract_all_the_others(admin, team, model, embeddings):
    model.script(answer("Travel"))
    judge(admin, done(ask(admin, "Bitte buche mir einen Flug nach Lissabon")), "approve")

    assert routed("Bitte buche mir einen Flug nach Rom").workspace == team.travel
    for text in (
        "Bitte schicke mir eine Kopie der Rechnung",
        "我的发票在哪里",
        "Tilaukseni ei ole vieläkään saapunut perille",
    ):
        assert routed(text).workspace is None
        assert "does not know this language" in routed(text).rationale


def test_the_threshold_decides_what_is_sure_enough(admin, team, model):
    admin.submit(PAGE, percent=100)
    assert ask(admin, FLIGHT).state == "unrouted"
    assert model.requests == []


def test_somebody_limited_is_routed_only_among_their_own(team, outsider, model):
    model.script(answer("none fits"))
    request = ask(outsider, FLIGHT)
    assert [each["name"] for each in decision_of(request).candidates] == ["Elsewhere"]
    assert "Travel" not in prompt_of(model.requests[0]) + decision_of(request).rationale
