from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from foundation.errors import Refused
from foundation.llm.budgets.amounts import Limits
from foundation.llm.models import Budget
from tests.foundation.llm.budgets.calls import ACCOUNT, add_step, new_request, spend, tab_of
from tests.team import Person, fresh, text_of, work


def test_a_new_request_gets_the_defaults_and_only_an_admin_may_ask_for_more(admin, reviewer):
    assert not new_request(reviewer).budget.limits
    admin.submit(ACCOUNT, scope="new_requests", token_limit=50_000, dollar_limit="2.5")
    assert not Budget.objects.of("account").limits
    assert new_request(reviewer, 1000).budget.limits == Limits(1000, Decimal("2.5"))
    assert new_request(admin, 90_000).budget.limits == Limits(90_000, Decimal("2.5"))
    with pytest.raises(Refused, match=r"at most 50,000 tokens and \$2\.50"):
        new_request(reviewer, dollars=Decimal(3))
    assert str(new_request(reviewer, 1, Decimal("-0e-99999")).budget.limits).endswith("$0.00")


def test_a_requester_may_lower_their_budget_and_an_admin_raise_it(admin, reviewer, workspace):
    request = new_request(reviewer, 50_000)
    page = f"/requests/{request.id}/budget/"
    reviewer.submit(page, token_limit=100)
    step = add_step(reviewer, workspace, request)
    work()
    work()
    assert reviewer.post(page, token_limit=50_000).status_code == 403
    assert reviewer.post(page).status_code == 403
    assert Person("rita", "reviewer").post(page, token_limit=1).status_code == 403
    assert "Work is waiting for the budget of “" in admin.read("/")
    assert admin.get(f"/tasks/{step.id}/budget/").request["PATH_INFO"] == page
    assert "Saved: 50,000 tokens." in text_of(admin.submit(page, token_limit=50_000, next="/", follow=True))
    work()
    assert fresh(step).state == "in_review"


def test_who_may_see_and_set_which_limits(admin, reviewer, viewer, outsider, workspace):
    task, request = admin.add_task(workspace), new_request(admin)
    for person in (reviewer, viewer, outsider):
        assert person.get(ACCOUNT).status_code == person.post(ACCOUNT, token_limit=1).status_code == 403
    for person in (reviewer, viewer):
        assert "Save limits" not in person.read(tab_of(workspace))
        assert person.post(tab_of(workspace), token_limit=1).status_code == 403
    for page in (tab_of(workspace), f"/requests/{request.id}/budget/"):
        assert outsider.get(page).status_code == outsider.post(page, token_limit=1).status_code == 404
    assert outsider.get(f"/tasks/{task.id}/budget/").status_code == 404
    assert not Budget.objects.limited().exists()
    Person("lea", "admin", workspace).submit(tab_of(workspace), token_limit=1)


def test_a_notice_is_shown_only_to_admins_who_can_raise_the_limit(admin, reviewer, outsider, workspace):
    admin.submit(tab_of(workspace), token_limit=0)
    admin.finished_task(workspace)
    work()
    assert "budget of Docs" in Person("lea", "admin", workspace).read("/")
    assert "waiting for the budget" not in reviewer.read("/") + outsider.read("/")


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("token_limit", "-1", "cannot be negative"),
        ("token_limit", "1.5", "whole number"),
        ("token_limit", "9" * 30, "must be from 0 to"),
        ("dollar_limit", "NaN", "must be a number"),
        ("dollar_limit", "1e400", "must be from $0 to"),
        ("dollar_limit", "0.00001", "four decimal places"),
    ],
)
def test_a_bad_limit_is_explained_and_kept_in_the_form(admin, field, value, reason):
    response = admin.post(ACCOUNT, **{field: value})
    assert response.status_code == 422
    assert reason in text_of(response)
    assert f'value="{value}"' in response.content.decode()
    assert not Budget.objects.limited().exists()


def test_the_pages_say_that_an_outside_agents_spend_is_unknown(admin):
    outside = admin.create_workspace(runner="external")
    assert "no limit holds it back" in admin.read(tab_of(outside))
    assert "Outside agent: not limited" in admin.read(ACCOUNT)


def test_the_list_of_workspaces_takes_as_many_queries_for_five_as_for_one(admin, workspace, model):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert "Docs Tokens 1,234" in admin.read(ACCOUNT)
        return len(captured)

    spend(admin, workspace, model, 1234)
    for_one = queries()
    for name in "ABCE":
        admin.submit(tab_of(admin.create_workspace(name)), token_limit=5)
    assert queries() == for_one
