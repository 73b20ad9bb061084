import json

import pytest

from tests.team import WORKSPACE_FORM, fresh, prompt_of, text_of
from workspaces.models import Workspace

SCHEMA = {
    "type": "object",
    "properties": {"z": {"type": "integer"}, "a": {"type": "string"}},
    "required": ["z"],
}


def test_a_mission_keeps_its_history_and_runs_get_the_latest(workspace, admin, model):
    admin.submit(f"/workspaces/{workspace.id}/mission/", mission="Write the manual.", reason="Renamed")
    task = admin.finished_task(workspace)

    page = admin.get(f"/workspaces/{workspace.id}/mission/")
    assert "Version 2: Renamed · ada" in text_of(page)
    assert b"<del>docs</del><ins>manual</ins>" in page.content
    assert prompt_of(model.requests[0]).startswith("Write the manual.")
    assert task.runs.get().mission.version == 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "DOCS"}, "is taken"),
        ({"mission": "m" * 20_001}, "the limit is 20,000"),
        ({"runs_at_once": 0}, "from 1 to 200"),
        ({"recall_tokens": 10**12}, "from 200 to 100,000"),
        ({"shape_kind": "choice", "choices": "one\n ONE \n"}, "between 2 and 500 choices"),
        ({"shape_kind": "json", "schema": '{"type": }'}, "line 1"),
        ({"shape_kind": "json", "schema": '{"type": "thing"}'}, "'thing'"),
        ({"shape_kind": "json", "schema": "[" * 9000}, "deep"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(workspace, admin, fields, cause):
    response = admin.post("/workspaces/new/", **WORKSPACE_FORM | {"name": "New", "mission": "Work."} | fields)

    assert response.status_code == 422
    assert cause in text_of(response)
    assert Workspace.objects.count() == 1


def test_an_archived_workspace_keeps_everything_and_asks_for_nobody(workspace, admin):
    task = admin.finished_task(workspace, "Keep me.")

    admin.submit(f"/workspaces/{workspace.id}/archive/")

    assert "Keep me." not in admin.read("/")
    assert "Keep me." in admin.read(f"/workspaces/{workspace.id}/")
    assert admin.post("/tasks/new/", workspace=workspace.id, brief="More.").status_code == 422
    admin.submit(f"/workspaces/{workspace.id}/archive/", restore="")
    assert task.title in admin.read("/")


def test_a_list_of_choices_is_enforced_by_the_server_and_stored_bare(workspace, admin, model):
    admin.configure(workspace, shape_kind="choice", choices="billing\r\ndelivery")
    model.default = '{"answer": "billing"}'
    task = admin.finished_task(workspace)

    schema = model.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["billing", "delivery"]
    assert task.output.text == "billing"
    assert "must be exactly one of" in text_of(admin.judge(task, "edit", edited_text="other", follow=True))
    admin.judge(task, "edit", edited_text="Delivery")
    admin.finished_task(workspace)
    assert model.requests[-1]["messages"][2]["content"] == '{"answer": "delivery"}'


def test_a_schema_is_sent_in_its_own_order_and_the_answer_is_validated(workspace, admin, model):
    admin.configure(workspace, shape_kind="json", schema=json.dumps(SCHEMA))
    model.script('{"z": "one"}', 'Here:\n```json\n{"z": 1}\n```')

    task = admin.finished_task(workspace)

    assert list(model.requests[0]["response_format"]["json_schema"]["schema"]["properties"]) == ["z", "a"]
    assert json.loads(task.output.text) == {"z": 1}


def test_an_output_of_the_wrong_shape_is_flagged_and_cannot_be_approved_as_it_is(workspace, admin, model):
    admin.configure(workspace, shape_kind="json", schema=json.dumps(SCHEMA))
    model.default = "I would rather write prose."
    task = admin.finished_task(workspace)

    assert "does not have the workspace's output shape" in admin.read(f"/review/{task.id}/")
    assert admin.judge(task, "approve", follow=True).status_code == 422
    admin.judge(task, "edit", edited_text='{"z": 2}')
    assert fresh(task).state == "approved"


def test_a_mission_that_changed_meanwhile_is_not_overwritten_unseen(workspace, admin):
    path = f"/workspaces/{workspace.id}/mission/"
    admin.submit(path, mission="Theirs.", reason="First", based_on=1)

    refused = admin.post(path, mission="Mine.", reason="Second", based_on=1)

    assert "ada changed the mission while you were writing" in text_of(refused)
    assert (b"Mine." in refused.content, b'name="based_on" value="2"' in refused.content) == (True, True)
    assert fresh(workspace).mission.text == "Theirs."


def test_a_limited_admin_cannot_find_other_workspaces_by_renaming(workspace, outsider):
    path = f"/workspaces/{outsider.user.memberships.get().workspace_id}/settings/"

    answers = {text_of(outsider.post(path, name=name, **WORKSPACE_FORM)) for name in ("Docs", "Unused")}

    assert len(answers) == 1


def test_resuming_all_leaves_a_workspace_that_was_paused_on_its_own(workspace, admin):
    other = admin.create_workspace("Other")
    admin.submit(f"/workspaces/{workspace.id}/pause/")
    admin.submit("/control/pause/")

    admin.submit("/control/pause/", resume="")

    assert (fresh(workspace).is_paused, fresh(other).is_paused) == (True, False)


def test_nothing_is_sent_back_to_an_archived_worker(workspace, admin):
    judged, stopped = admin.finished_task(workspace), admin.add_task(workspace)
    admin.submit(f"/tasks/{stopped.id}/stop/")
    admin.submit(f"/workspaces/{workspace.id}/archive/")

    assert "nobody would do this" in text_of(admin.judge(judged, "revise", note="Again.", follow=True))
    assert "nobody would do this" in text_of(admin.post(f"/tasks/{stopped.id}/retry/"))


def test_a_setting_that_the_page_did_not_have_stays_as_it_is(workspace, admin):
    admin.configure(workspace, recall_tokens=900, runner="external")

    admin.submit(f"/workspaces/{workspace.id}/settings/", name="Manual", shape_kind="text")

    saved = fresh(workspace)
    assert (saved.name, saved.recall_tokens, saved.runner) == ("Manual", 900, "external")
