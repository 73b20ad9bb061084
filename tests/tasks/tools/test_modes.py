"""Each workspace's list of tools, and the loop that uses them."""

import json
import re

import pytest

from foundation.errors import NotAllowed, Refused
from tasks.agent import loop
from tests.model_server import Error, Reply
from tests.reviews.replay.replays import DRAFT, approved, replayed
from tests.supervision.proposals.teams import decide, draft
from tests.tasks.tools.attached import calls, choose, offered, received, results
from tests.team import fresh, work
from tests.workspaces.supervisor import call


def modes_of(workspace):
    return {tool["name"]: tool["mode"] for tool in call("listWorkerTools", workspaceId=workspace.id)["tools"]}


def test_a_worker_is_shown_only_its_own_tools_and_cannot_call_others(admin, workspace, desk, model, journal):
    choose(admin, workspace, "allow", "desk__count")
    choose(admin, workspace, "ask", "desk__long")
    choose(admin, workspace, "deny", "ask_question")
    other = admin.create_workspace("Other", "Do other things.")
    model.script(calls(("send", "a")), "Done.", calls(("count", "b")))

    admin.finished_task(workspace)
    admin.finished_task(other)

    own, others = offered(model.requests[0]), offered(model.requests[2])
    assert {name for name in own if "desk" in name} == {"desk__count", "desk__long"}
    assert ("ask_question" in own, "ask_question" in others, "desk" in str(others)) == (False, True, False)
    assert "no tool called" in model.requests[1]["messages"][-1]["content"]
    assert received(journal) == []


def test_a_model_without_tools_is_offered_none(admin, workspace, desk, model):
    choose(admin, workspace, "allow", "desk__send")
    model.script(Error(400, "test-model does not support tools"))
    admin.finished_task(workspace)

    admin.finished_task(workspace)

    assert "desk" not in json.dumps(model.requests[-1])
    assert "cannot use tools" in admin.read(f"/workspaces/{workspace.id}/tools/")


def test_a_tool_that_is_denied_during_a_run_is_not_called(admin, workspace, desk, model, journal):
    choose(admin, workspace, "allow", "desk__send")
    model.script(lambda _: (choose(admin, workspace, "deny", "desk__send"), calls(("send", "a")))[1])

    assert admin.finished_task(workspace).state == "in_review"
    assert received(journal) == []


def test_a_supervisor_reads_the_list_and_can_only_restrict(admin, workspace, desk):
    choose(admin, workspace, "allow", "desk__send")

    call("restrictWorkerTool", workspaceId=workspace.id, toolName="desk__send", mode="ask")

    with pytest.raises(NotAllowed):
        call("restrictWorkerTool", workspaceId=workspace.id, toolName="desk__count", mode="ask")
    with pytest.raises(Refused, match="no tool called"):
        call("restrictWorkerTool", workspaceId=workspace.id, toolName="nope", mode="deny")
    modes = modes_of(workspace)
    assert [modes[name] for name in ("ask_question", "desk__send", "desk__count")] == ["allow", "ask", "deny"]


def test_a_mode_that_cannot_be_is_refused(admin, workspace, desk, monkeypatch):
    monkeypatch.setattr("foundation.limits.SERVER_TOOLS_IN_USE", 1)
    before = modes_of(workspace)

    for mode, names, told in [
        ("ask", "ask_question", "must be one of: allow, deny"),
        ("maybe", "desk__send", "must be one of"),
        ("allow", ["desk__send", "desk__count"], "the limit is 1"),
    ]:
        assert told in admin.post(f"/workspaces/{workspace.id}/tools/modes/", mode=mode, tool=names).text

    assert modes_of(workspace) == before


def test_a_workspace_that_a_person_splits_off_has_its_parents_tools(admin, workspace, desk, model, journal):
    choose(admin, workspace, "allow", "desk__send")
    choose(admin, workspace, "deny", "search_memory")
    proposal = draft(admin, "split", workspace, about="Letters")

    decide(admin, proposal, "accept")

    child = fresh(proposal).created
    assert modes_of(child) == modes_of(workspace)
    model.script(calls(("send", "a")))
    admin.finished_task(child)
    assert received(journal) == ["a"]


def test_a_long_result_is_cut_and_can_be_read_on(admin, workspace, desk, model):
    choose(admin, workspace, "allow", "desk__long")

    def read(**changes):
        def reply(request):
            first = next(turn["content"] for turn in request["messages"] if turn["role"] == "tool")
            return Reply(tool_calls=[("read_result", json.loads(re.search(r"\{.*\}", first)[0]) | changes)])

        return reply

    model.script(
        calls(("long", "60000")), read(), read(find="LINE 30000."), read(result=1), read(start=499_000)
    )

    task = admin.finished_task(workspace)

    first, second, found, wrong, last = (text.rpartition("\n\n[")[0] or text for text in results(model))
    whole = "Did long: " + "".join(f"Line {number}.\n" for number in range(60000))
    assert whole.startswith(first + second)
    assert 15_000 < len(second) <= max(map(len, results(model))) <= 16_000
    assert ("Line 30000." in found, "that were cut are" in wrong, "was dropped" in last) == (True, True, True)
    assert ["read_result" in offered(each) for each in model.requests[:2]] == [False, True]
    assert "a result of 500,000 characters in parts" in admin.read(f"/tasks/{task.id}/")


def test_the_bound_on_turns_holds_across_waits_and_a_retry_lifts_it(
    admin, workspace, desk, model, monkeypatch
):
    monkeypatch.setattr(loop, "MAX_TURNS", 3)
    choose(admin, workspace, "ask", "desk__send")
    model.script(*[calls(("send", "a"))] * 3)
    task = admin.finished_task(workspace)

    for _ in range(2):
        admin.submit(f"/permissions/{task.permissions.get(answer='').id}/", deny="")
        work()

    assert (fresh(task).state, task.state_note) == ("failed", "The worker did not finish within 3 turns.")
    assert "no more calls" in model.requests[-1]["messages"][-1]["content"]
    admin.submit(f"/tasks/{task.id}/retry/")
    work()
    assert fresh(task).state == "in_review"


def test_a_replay_calls_no_server_and_asks_nobody(admin, workspace, desk, model, journal):
    approved(admin, workspace, model)
    choose(admin, workspace, "allow", "desk__send")
    choose(admin, workspace, "ask", "desk__count")
    model.script(calls(("send", "a"), ("count", "b")))

    replayed(admin, workspace, model, mission=DRAFT)

    assert ["was not run" in turn["content"] for turn in model.requests[1]["messages"][-2:]] == [True, True]
    assert (received(journal), workspace.permissions.count()) == ([], 0)
