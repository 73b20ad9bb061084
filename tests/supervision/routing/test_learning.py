"""What teaches the router, and what must not."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from foundation.accounts.actors import SUPERVISOR
from foundation.llm.local.hub import Repository
from foundation.llm.similarity.embeddings import embedder
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from supervision.jobs import embed_samples, read_reports
from supervision.plans.models import Piece, Step
from supervision.requests.models import Request
from supervision.routing import index
from supervision.routing.models import Decision, EmbeddedMission, Guess, Sample
from supervision.routing.router import preview
from supervision.routing.services import learn_from_task
from tests.foundation.files.samples import upload
from tests.supervision.routing.requester import (
    FLIGHT,
    PAGE,
    STRAY,
    answer,
    ask,
    choose,
    decision_of,
    done,
    judge,
    move,
    samples,
    worker_of,
)
from tests.team import at_once, fresh
from workspaces.models import Workspace


def previewed(text):
    return preview(text, Workspace.objects.all())


def test_a_persons_choice_routes_the_next_one_like_it(admin, team, model, either_way):
    model.script(answer("unsure"))
    choose(admin, ask(admin, STRAY), team.kitchen)

    decision = decision_of(ask(admin, "Who won the last chess olympiad?"))
    assert (decision.workspace, decision.decider) == (team.kitchen, "embeddings")
    assert "earlier work that people confirmed" in decision.rationale


def test_the_same_words_with_another_kind_of_file_go_elsewhere(admin, team, model, either_way):
    def ask_about(name, text):
        model.script(answer("unsure"))
        return ask(admin, "See the file.", attachments=upload(name, text))

    choose(admin, ask_about("a.txt", f"{STRAY}\nAnd when?"), team.kitchen)
    assert f"> Attached a.txt: {STRAY} And when?" in model.requests[0]["messages"][1]["content"]

    other = decision_of(ask_about("b.txt", "Flights and hotels in Lisbon, with visas and luggage"))
    assert other.workspace != team.kitchen, other.candidates
    assert worker_of(ask_about("a.txt", f"{STRAY}\nAnd when?")) == "Kitchen"


def test_a_move_outweighs_the_mission(admin, team, either_way):
    request = ask(admin, FLIGHT)
    move(admin, decision_of(request).task, team.billing)

    assert samples() == {("Travel", FLIGHT, False), ("Billing", FLIGHT, True)}
    assert request.decisions.first().outcome == "wrong"
    assert worker_of(ask(admin, FLIGHT)) == "Billing"
    assert previewed("Which visa and luggage do I need?").workspace == team.travel


def test_moving_it_back_puts_things_right(admin, team):
    request = ask(admin, FLIGHT)
    move(admin, decision_of(request).task, team.billing)
    move(admin, decision_of(request).task, team.travel)
    assert previewed(FLIGHT).workspace == team.travel
    assert Guess.objects.get().was_right


def test_a_wrong_worker_verdict_counts_until_it_is_undone(admin, team, either_way):
    request = ask(admin, FLIGHT)
    task = done(request)
    judge(admin, task, "reject", note="Not theirs.", wrong_worker="on")
    assert (decision_of(request).outcome, previewed(FLIGHT).workspace) == ("wrong", None)

    admin.undo(task)
    read_reports()
    assert (decision_of(request).outcome, samples(), Guess.objects.get().was_right) == ("", set(), None)
    assert previewed(FLIGHT).workspace == team.travel


def test_an_approved_task_teaches_even_without_a_request(admin, team):
    judge(admin, admin.finished_task(team.kitchen, STRAY), "approve")
    assert previewed(STRAY).workspace == team.kitchen


def test_routes_that_no_person_reviewed_teach_nothing(admin, team):
    waiting, judged, poor = (done(ask(admin, f"{FLIGHT} on day {day}")) for day in range(3))
    record_verdict(judged.output, Judgement(Verdict.Kind.APPROVE), by=SUPERVISOR)
    judge(admin, poor, "reject", note="Wrong dates.")

    assert (waiting.state, fresh(judged).state) == ("in_review", "approved")
    assert samples() == set()
    assert not Decision.objects.exclude(outcome="").exists()


def test_a_temporary_workspace_teaches_nothing(admin, team):
    Workspace.objects.filter(pk=team.kitchen.pk).update(is_temporary=True)
    judge(admin, admin.finished_task(team.kitchen, STRAY), "approve")
    assert samples() == set()


def test_a_step_teaches_its_goal_and_settles_the_planners_decision(admin, team):
    task = admin.finished_task(team.kitchen, "Goal: Bake a cake. Inputs: the flight times.")
    request = Request.objects.create(title="Party", text="A party.", **SUPERVISOR.signature)
    step = Step.objects.create(request=request, workspace=team.kitchen, goal="Bake a cake.")
    Piece.objects.create(step=step, task=task)
    request.decisions.create(step=step, workspace=team.kitchen, decider="planner", **SUPERVISOR.signature)
    judge(admin, task, "approve")

    assert samples() == {("Kitchen", "Bake a cake.", True)}
    assert decision_of(request).outcome == "right"


@pytest.mark.postgres
def test_learning_twice_or_at_once_leaves_one_sample(admin, team):
    task = admin.finished_task(team.kitchen, STRAY)
    admin.judge(task, "approve")
    at_once(lambda: learn_from_task(task), lambda: learn_from_task(task))
    first = Sample.objects.get().pk
    learn_from_task(task)
    assert Sample.objects.get().pk == first


def test_erasing_a_sample_is_noticed(admin, team):
    judge(admin, admin.finished_task(team.kitchen, STRAY), "approve")
    assert previewed(STRAY).workspace
    Sample.objects.all().delete()
    assert previewed(STRAY).workspace is None


def test_confidence_follows_outcomes_both_ways(admin, team):
    text = "Is a visa required to visit India as a tourist?"
    before = previewed(text).confidence
    guess = vars(decision_of(ask(admin, text)).guesses.get())
    copy = {name: guess[name] for name in ("decision_id", "workspace_ids", "made_with", "odds", "confidence")}

    Guess.objects.bulk_create(Guess(**copy, was_right=number % 2) for number in range(200))
    assert 0.45 < previewed(text).confidence < 0.55
    assert "50% (100 of 200)" in admin.read(PAGE)

    Guess.objects.bulk_create(Guess(**copy, was_right=True) for _ in range(500))
    assert previewed(text).confidence > before


def test_a_choice_shows_whether_an_unsure_guess_was_right(admin, team, model):
    model.script(answer("Kitchen", "low"))
    request = ask(admin, STRAY)
    choose(admin, request, team.kitchen)
    outcomes = dict(Guess.objects.values_list("made_with", "was_right"))
    assert outcomes == {"Words alone": False, "chat:test-model": True}
    assert len(decision_of(request).candidates) == 3


def test_a_warm_router_makes_as_few_queries_for_many_workspaces_as_for_few(admin, team):
    def queries():
        previewed(FLIGHT)
        with CaptureQueriesContext(connection) as captured:
            previewed(FLIGHT)
        return len(captured)

    few = queries()
    for number in range(10):
        admin.create_workspace(f"Team {number}", f"Do job {number}.")
    assert queries() == few


def test_another_embedding_model_embeds_everything_again(admin, team, embeddings, settings, tmp_path):
    judge(admin, admin.finished_task(team.kitchen, STRAY), "approve")
    assert previewed(STRAY).workspace == team.kitchen
    digests = set(EmbeddedMission.objects.values_list("digest", flat=True))
    files = next(
        each for each in Repository(settings.EMBEDDING_MODEL).snapshots() if "tokenizer.json" in each
    )
    for name, path in files.items():
        (tmp_path / name.removeprefix("onnx/")).symlink_to(path)

    settings.EMBEDDING_MODEL = str(tmp_path)
    assert embedder()
    assert "1 still to embed" in admin.read(PAGE)
    assert previewed(STRAY).workspace == team.kitchen
    assert Sample.objects.get().embedded_with == str(tmp_path)
    assert not EmbeddedMission.objects.filter(digest__in=digests).exists()


def test_a_request_leaves_a_backlog_of_samples_to_the_job(team, embeddings, monkeypatch):
    monkeypatch.setattr(index, "EMBEDDING_SECONDS", 0)
    texts = [STRAY, *(f"Knead dough number {number}" for number in range(15))]
    Sample.objects.bulk_create(Sample(workspace=team.kitchen, text=text, source="import") for text in texts)

    assert previewed(STRAY).workspace is None
    embed_samples()
    assert not Sample.objects.filter(embedded_with="").exists()
    assert previewed(STRAY).workspace == team.kitchen
