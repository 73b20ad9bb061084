"""The loop on each API, what a worker is told and has to do without, and what its work may cost."""

import json
import re
import threading
from datetime import UTC, datetime
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.llm.models import ChatModel, ModelCall
from tasks.agent.conversation import split_remarks
from tasks.models import Run
from tests.foundation.llm.sdk_types import check_request
from tests.foundation.llm.test_models import add_model
from tests.model_server import Error, Reply
from tests.model_streams import sealed
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.services import eventually
from tests.supervision.requests.requester import MISSIONS, THREE_STEPS, ask
from tests.tasks.tools.attached import choose
from tests.tasks.tools.calls import use
from tests.team import distilled, fresh, in_background, learn, prompt_of, text_of, work
from tests.workspaces.supervisor import call

APIS = {"other": "chat", "openai": "responses", "anthropic": "messages"}
SUM = Reply(reasoning="Add them.", tool_calls=[("run_python", {"code": "print(20 + 22)"})])
NO_PARSER = Error(
    400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
)


@pytest.mark.parametrize("preset", APIS)
def test_work_with_a_tool_is_revised_and_teaches_the_next_task(admin, model_server, preset):
    add_model(admin, model_server, preset=preset, api_key="sk-1")
    workspace = admin.create_workspace()
    model_server.script(use("run_python", code="print(20 + 22)"), "It is 42.")
    task = admin.finished_task(workspace, "Add 20 and 22.")
    assert re.search(r'"(content|output)": "42"', json.dumps(model_server.requests[-1]))

    admin.judge(task, "revise", note="Please spell numbers out.")
    model_server.script(distilled("Spell numbers out.", quote="spell numbers out"), "It is forty-two.")
    learn()
    work()
    assert fresh(task).output.text == "It is forty-two."
    admin.finished_task(workspace, "Add 1 and 2.")

    assert "- Spell numbers out." in json.dumps(model_server.requests[-1])
    assert set(model_server.asked_in) == {APIS[preset]}
    for body in model_server.requests:
        check_request(APIS[preset], body)
    assert "Add 20 and 22." in admin.read(
        f"/tasks/{task.id}/prompts/{task.events.filter(kind='prompt')[0].seq}/"
    )


@pytest.mark.parametrize("preset", APIS)
def test_reasoning_goes_back_after_a_wait_for_permission(admin, model_server, preset):
    add_model(admin, model_server, preset=preset, api_key="sk-1")
    workspace = admin.create_workspace()
    choose(admin, workspace, "ask", "run_python")
    model_server.script(SUM)
    task = admin.finished_task(workspace)
    assert (task.awaits_permission, Run.objects.live().exists()) == (True, False)

    admin.submit(f"/permissions/{task.permissions.get().id}/", answer="allow")
    work()

    assert fresh(task).state == "in_review"
    body = model_server.requests[-1]
    if preset == "other":
        assert body["messages"][-2]["reasoning_content"] == "Add them."
    elif preset == "openai":
        reasoning, called, _ = body["input"][-3:]
        assert (reasoning["encrypted_content"], called["type"]) == (sealed("Add them."), "function_call")
    else:
        thinking, called = body["messages"][-2]["content"]
        assert (thinking["signature"], called["type"]) == (sealed("Add them."), "tool_use")


@pytest.mark.postgres
def test_a_silent_model_is_shown_as_thinking_and_stop_hangs_up_on_it(admin, workspace, model, settings):
    settings.LEASE_SECONDS = 3
    model.script(Reply("", hold=threading.Event(), keep_alive=False))
    task = admin.add_task(workspace)
    working = in_background(work)
    eventually(lambda: model.requests)
    assert "Thinking" in admin.read(f"/tasks/{task.id}/")

    admin.submit(f"/tasks/{task.id}/stop/")

    working.result(60)
    assert (fresh(task).state, task.output) == ("cancelled", None)


def test_a_model_without_tools_says_so_on_every_task_and_its_page_until_it_is_tested(admin, model_server):
    model_server.default = lambda body: NO_PARSER if "tools" in body else "Done."
    model, workspace = add_model(admin, model_server, preset="vllm"), admin.create_workspace()
    pages = "/settings/models/", f"/settings/models/{model.id}/"
    for page in (*pages, *(f"/tasks/{admin.finished_task(workspace).id}/" for _ in range(2))):
        assert admin.read(page).count("cannot use tools") == 1

    model_server.default = "Done."
    admin.submit(f"/settings/models/{model.id}/check/")
    task = admin.finished_task(workspace)

    assert "tools" in model_server.requests[-1]
    assert not any("cannot use tools" in admin.read(page) for page in (*pages, f"/tasks/{task.id}/"))


def test_a_prompt_that_does_not_fit_is_told_on_the_task_and_the_models_page_until_it_is_saved(
    admin, model_server
):
    model = add_model(admin, model_server)
    model_server.script(Error(400, "This model's maximum context length is 4096 tokens."))
    task = admin.finished_task(admin.create_workspace())
    assert "too long for the context" in admin.read(f"/tasks/{task.id}/")
    assert "too long for the model's context" in admin.read("/settings/models/")

    admin.submit(f"/settings/models/{model.id}/", preset="other", name=model.name, base_url=model.base_url)
    work()

    assert "too long" not in admin.read("/settings/models/")


def test_the_models_page_tells_only_what_holds_after_every_way_was_tried(admin, model):
    model.apis = {"chat"}
    refusal = Error(400, "Function tools with reasoning_effort are not supported. Use /v1/responses.")
    model.default = lambda body: refusal if "tools" in body else "OK"
    page = f"/settings/models/{ChatModel.objects.get().id}/"
    admin.submit(f"{page}check/")
    work()

    text = admin.read(page)
    notes = (
        "cannot use tools",
        "has only Chat Completions",
        "with its reasoning off",
        "needs OpenAI's Responses",
    )
    assert [note in text for note in notes] == [True, True, False, False]


def test_an_upgrade_clears_stored_marks_of_no_tools(db):
    migration = import_module("foundation.llm.migrations.0003_try_tools_again")
    for source, name in (("server", "gpt"), ("local", migration.TINY)):
        ChatModel.objects.create(source=source, name=name, quirks=["no_temperature", "no_tools"])

    migration.forget_no_tools(apps, None)

    assert [model.quirks for model in ChatModel.objects.all()] == [
        ["no_temperature"],
        ["no_temperature", "no_tools"],
    ]


@pytest.mark.parametrize("preset", ["other", "anthropic"])
def test_the_form_offers_the_names_that_the_server_lists(admin, model_server, preset):
    model_server.models = ["large", "<small>"]
    fields = {"preset": preset, "base_url": model_server.origin, "api_key": "sk-1"}
    for asked in ({"list": "1"}, {}):
        page = admin.post("/settings/models/", **fields | asked).text
        assert re.findall("<option>(.*?)</option>", page) == ["&lt;small&gt;", "large"]
    model_server.models = None
    assert "lists no models" in text_of(admin.post("/settings/models/", **fields, list="1"))
    assert not ChatModel.objects.exists()


def test_only_an_admin_can_have_a_server_asked_for_its_names(reviewer, model_server):
    response = reviewer.post("/settings/models/", preset="other", base_url=model_server.url, list="1")
    assert (response.status_code, "test-model" in response.text) == (403, False)


@time_machine.travel(datetime(2027, 3, 1, 23, tzinfo=UTC))
def test_the_worker_the_judge_and_the_planner_are_told_the_local_date_last(model, settings, request):
    settings.LOCAL_TIME_ZONE = "Asia/Tokyo"
    admin = request.getfixturevalue("admin")
    workspace, *_ = [
        admin.create_workspace(*each, review_policy="supervisor_first") for each in MISSIONS.items()
    ]
    admin.teach(workspace, "Be brief.")
    reviewed(admin, workspace, model, checks())
    model.script(THREE_STEPS)
    ask(admin, "Launch it.", planning="always")

    assert len(model.requests) == 3
    for body in model.requests:
        assert body["messages"][0]["content"].endswith(
            "\n\nToday is Tuesday, 2027-03-02. The time zone is Asia/Tokyo."
        )


def test_a_long_loop_stops_at_the_limit_of_tokens_until_a_person_lets_it_go_on(workspace, reviewer, model):
    model.default = Reply(
        tool_calls=[("write_file", {"name": "a.md", "content": "More."})], usage=(130_000, 100)
    )
    task = reviewer.finished_task(workspace)
    work()
    assert (fresh(task).state, len(model.requests)) == ("waiting", 4)
    assert "used 520,400 tokens, and has not finished. Should it go on? Go on" in reviewer.read("/")

    reviewer.submit(f"/tasks/{task.id}/retry/")
    work()
    assert (fresh(task).state, len(model.requests)) == ("waiting", 8)

    model.script("All I have.")
    reviewer.submit(f"/tasks/{task.id}/", message="Finish with what you have.")
    work()
    assert fresh(task).output.text == "All I have."
    assert sum(message["role"] == "tool" for message in model.requests[-1]["messages"]) == 8


def test_the_twentieth_revision_has_the_latest_output_and_every_note(workspace, reviewer, model):
    def hand_in(number):
        model.script(use("write_file", name="a.md", content="x" * 2000), f"Version {number}. " + "y" * 20_000)
        work()
        return model.requests[-2]

    task, prompts = reviewer.add_task(workspace), []
    for number in range(21):
        prompts.append(hand_in(number))
        reviewer.judge(task, "revise", note=f"Mend point {number}.", this_task_only="on")

    last = prompt_of(prompts[20])
    assert re.findall(r"Mend point (\d+)", last) == [str(number) for number in range(20)]
    assert re.findall(r"Version (\d+)", last) == ["19"]
    assert "already called: write_file (19 times)." in last
    assert len(json.dumps(prompts[20])) < 1.2 * len(json.dumps(prompts[2]))


@pytest.mark.parametrize(
    ("fields", "extra", "shown"),
    [
        ({"name": "gpt-5.6-sol"}, {}, "$0.2550 · 100,000 tokens, 60,000 of them cached, which saved $0.2450"),
        (
            {"input_price": "2", "output_price": "10", "cached_price": "0.5"},
            {},
            "$0.1200 · 100,000 tokens, 60,000 of them cached, which saved $0.0800",
        ),
        ({}, {"cost": 0.5}, "$0.5000 · 100,000 tokens, 60,000 of them cached ·"),
    ],
)
def test_the_cache_is_booked_as_billed_and_its_saving_is_shown(admin, model_server, fields, extra, shown):
    model = add_model(admin, model_server, **fields)
    ModelCall.objects.all().delete()
    details = {"cached_tokens": 60_000, "cache_write_tokens": 20_000}
    usage = {"prompt_tokens": 100_000, "prompt_tokens_details": details} | extra
    model_server.script(Reply("", usage=usage))
    workspace = admin.create_workspace()

    assert shown in admin.read(f"/tasks/{admin.finished_task(workspace).id}/")
    assert shown in admin.read(f"/workspaces/{workspace.id}/scorecard/")
    assert "60,000 of them cached" in admin.read(f"/settings/models/{model.id}/")
    assert (
        call("getWorkspaceStats", id=workspace.id, range="7d")["summary"]["spend"]["cachedTokens"] == 60_000
    )


@pytest.mark.parametrize(
    ("written", "output", "approach"),
    [
        ("<approach>Kindly.</approach>\n\nDear Ann,\n\nYes.", "Dear Ann,\n\nYes.", "Kindly."),
        ("Dear Ann,\n\n<approach>Kindly.</approach>\nYes.", "Dear Ann,\n\nYes.", "Kindly."),
        ("Yes. <approach></approach> Bye. <assumptions></assumptions>", "Yes. Bye.", ""),
        ("Yes.\n\n<Approach>Kindly.", "Yes.", "Kindly."),
        ("Yes.\n<approach>Kindly.\n\nBye.", "Yes.\n\nBye.", "Kindly."),
        ("<approach>Dear Ann,\n\nYes.</approach>", "Dear Ann,\n\nYes.", ""),
        ("<approach>\nDear Ann,\n\nYes.", "Dear Ann,\n\nYes.", ""),
        ("Yes.</approach>", "Yes.", ""),
        ("Yes. &lt;approach&gt;Kindly.&lt;/approach&gt;", "Yes.", "Kindly."),
        ('<file name="a.md">\n# Title\n</file>', "# Title", ""),
        (
            "Use `<approach>`:\n```\n<approach>a</approach>\n```",
            "Use `<approach>`:\n```\n<approach>a</approach>\n```",
            "",
        ),
        ("Run: cat <file>", "Run: cat <file>", ""),
        ("Yes.\n\n**<approach>** Kindly. **</approach>**", "Yes.", "Kindly."),
        ('It says:\n<passage file="a.md" start="0" in="Fees">\nNone.\n</passage>', "It says:\nNone.", ""),
        ('<report><file name="A.java"></file></report>', '<report><file name="A.java"></file></report>', ""),
    ],
)
def test_no_mark_of_our_prompt_reaches_the_reviewer(workspace, reviewer, model, written, output, approach):
    model.script(written)
    handed_in = reviewer.finished_task(workspace).output
    assert (handed_in.text, handed_in.approach) == (output, approach)


def test_json_is_never_cut_at_a_mark(admin, model):
    workspace = admin.create_workspace(shape_kind="json", schema='{"type": "object"}')
    model.script('{"tag": "<approach>", "count": 1}')
    assert json.loads(admin.finished_task(workspace).output.text) == {"tag": "<approach>", "count": 1}


@pytest.mark.parametrize(
    "written",
    [
        "QUESTION: For whom? <approach>Ask first.</approach>",
        "<approach>Ask first.</approach>\nQUESTION: For whom?",
    ],
)
def test_a_question_has_no_marks_either(workspace, reviewer, model, written):
    model.script(Error(400, "test-model does not support tools"), "Done.", written)
    reviewer.finished_task(workspace)
    task = reviewer.finished_task(workspace)
    assert (task.waiting_for, task.state_note) == ("answer", "For whom?\n\nAsk first.")


def test_the_marks_around_a_tools_result_are_ours():
    result = '"a.md", characters 0 to 3 of 3.\n<file>\nOld\n</file>'
    assert split_remarks('<file name="a.md">\nNew\n</file>', [result]) == ("New", {})


def test_a_tag_that_the_task_itself_uses_stays(workspace, reviewer, model):
    model.script("<plan><approach>Slow.</approach></plan>\n<approach>As asked.</approach>")
    handed_in = reviewer.finished_task(workspace, "Write XML with an <approach> element.").output
    assert (handed_in.text, handed_in.approach) == ("<plan><approach>Slow.</approach></plan>", "As asked.")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(["w ", "\n\n", "<approach>", "</approach>", "<assumptions>", "</assumptions>"]))
)
def test_taking_out_marks_leaves_none_and_loses_no_word(pieces):
    output, remarks = split_remarks("".join(pieces))
    everything = " ".join([output, *remarks.values()])
    assert ("<" in everything, everything.count("w")) == (False, pieces.count("w "))
    assert bool(output.strip()) == ("w " in pieces)


def test_a_model_without_tools_is_not_shown_the_marks(workspace, reviewer, model):
    reviewer.finished_task(workspace)
    model.script(NO_PARSER)
    reviewer.finished_task(workspace)
    reviewer.finished_task(workspace)
    assert ["<approach>" in prompt_of(model.requests[at]) for at in (0, -1)] == [True, False]
