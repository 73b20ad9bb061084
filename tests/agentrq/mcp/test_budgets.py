import pytest

from tests.agentrq.mcp.agents import Failed
from tests.foundation.llm.budgets.calls import ACCOUNT, new_request, spend


def test_a_supervisor_agent_reads_and_lowers_a_budget(admin, workspace, model, boss):
    spend(admin, workspace, model, 1234)
    which = {"scope": "workspace", "id": workspace.id}
    boss.data("lowerBudget", **which, tokenLimit=5000, dollarLimit=0.1)
    boss.data("lowerBudget", **which, tokenLimit=1000)
    admin.finished_task(workspace)
    budget = boss.data("getBudget", **which)["budget"]
    assert (budget["tokenLimit"], budget["dollarLimit"], budget["used"]["tokens"]) == (1000, 0.1, 1234)
    assert "budget of 1,000 tokens a month" in budget["waitingBecause"]


def test_a_supervisor_agent_cannot_raise_a_budget(admin, boss):
    admin.submit(ACCOUNT, token_limit=1000)
    admin.submit(ACCOUNT, token_limit=1000, scope="new_requests")
    for which in (
        {"scope": "account"},
        {"scope": "new_requests"},
        {"scope": "request", "id": new_request(admin).id},
    ):
        with pytest.raises(Failed, match="Only a person who is an admin can raise"):
            boss.data("lowerBudget", **which, tokenLimit=1001)
        assert boss.data("getBudget", **which)["budget"]["tokenLimit"] == 1000


def test_a_mistaken_call_says_what_to_change(boss):
    for arguments, advice in [
        ({"scope": "account"}, "Give tokenLimit"),
        ({"scope": "account", "tokenLimit": -1}, "must be from 0"),
        ({"scope": "account", "id": "abc", "tokenLimit": 1}, "takes no id"),
        ({"scope": "workspace", "tokenLimit": 1}, "workspace not found"),
        ({"scope": "request", "id": "abc", "tokenLimit": 1}, "request not found"),
    ]:
        with pytest.raises(Failed, match=advice):
            boss.data("lowerBudget", **arguments)
