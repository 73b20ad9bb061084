"""The supervisor's own calls under a request's budget."""

from datetime import timedelta

from django.utils import timezone

from foundation.llm.models import BudgetWait, Reservation
from supervision.requests.models import Request, SendBack
from tests.supervision.requests.requester import THREE_STEPS, act, ask, plan, settle, start, step
from tests.team import fresh


def let_time_pass():
    Request.objects.exclude(think_at=None).update(think_at=timezone.now() - timedelta(seconds=1))
    settle()


def test_planning_waits_for_its_budget_by_name_and_goes_on_once_it_is_raised(team, admin, model):
    model.script(THREE_STEPS)
    request = ask(admin, "Launch.", planning="always", token_limit=10)
    for _ in range(5):
        let_time_pass()
    assert (fresh(request).state, model.requests) == ("planning", [])
    assert "waiting for the budget of “Launch.”" in admin.read("/")

    admin.submit(f"/requests/{request.id}/budget/", token_limit=100_000)
    let_time_pass()

    assert fresh(request).steps.count() == 3


def test_a_call_that_is_no_longer_wanted_stops_waiting(team, admin):
    request = ask(admin, "Launch.", planning="always", token_limit=10)

    act(admin, f"/requests/{request.id}/cancel/")

    assert not BudgetWait.objects.exists()


def test_a_note_with_no_budget_left_gets_a_guess_and_does_not_wait(team, admin, model):
    request = start(admin, model, plan(step(1, "Article")), token_limit=100_000)
    admin.submit(f"/requests/{request.id}/budget/", token_limit=10)

    act(admin, f"/requests/{request.id}/send-back/", note="Shorter.")

    assert (SendBack.objects.get().is_guess, BudgetWait.objects.count()) == (True, 0)


def test_a_plan_whose_repair_never_finds_room_is_not_paid_for_without_end(team, admin, model):
    def crowd_out_the_repair(body):
        until = timezone.now() + timedelta(hours=1)
        Reservation.objects.create(
            budget_id=Request.objects.get().budget_id, tokens=10**6, dollars=0, lease_until=until
        )
        return "No plan."

    model.default = crowd_out_the_repair
    request = ask(admin, planning="always", token_limit=100_000)
    for _ in range(6):
        Reservation.objects.all().delete()
        let_time_pass()

    assert (fresh(request).state, len(model.requests)) == ("proposed", 4)
