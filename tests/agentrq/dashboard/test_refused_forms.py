"""Without scripts too, a form that is not saved loses nothing without a word."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.forms import Form
from tests.integrations.automations import helpers
from tests.supervision.requests import requester
from tests.team import fresh, text_of


def test_a_refusal_names_the_files_that_must_be_chosen_again(admin, workspace):
    file = SimpleUploadedFile("notes.txt", b"Notes.")

    refusal = admin.post("/tasks/new/", workspace=workspace.id, title="Kept", brief="", attachments=file)

    assert "Give “notes.txt” again" in text_of(refusal)
    assert Form(admin, refusal, "brief").values["title"] == ["Kept"]


def test_a_refused_note_is_shown_with_the_reason(admin, workspace):
    request = requester.ask(admin)
    admin.submit(f"/requests/{request.id}/cancel/")

    refusal = admin.post(f"/requests/{request.id}/replan/", note="Use fewer steps.")

    assert (refusal.status_code, "What you typed Use fewer steps." in text_of(refusal)) == (409, True)


def test_changing_a_schedules_kind_and_back_keeps_what_was_typed_and_saves_nothing(admin, workspace):
    file = SimpleUploadedFile("notes.txt", b"Notes.")
    schedule = helpers.schedule(admin, workspace, criteria="Short.", attachments=file)
    path = f"/schedules/{schedule.id}/edit/"
    typed = Form.on(admin, path, "text").values | {"text": "Write less.", "cron": "0 7 * * *"}

    as_plan = admin.post(f"{path}?kind=plan", **typed, preview="")
    as_task = admin.post(f"{path}?kind=task", **Form(admin, as_plan, "cron").values, preview="")

    assert "removes its files: notes.txt" in text_of(as_plan)
    assert fresh(schedule).text == "Write the report."
    Form(admin, as_task, "cron").save()
    assert (fresh(schedule).text, schedule.criteria, schedule.cron) == ("Write less.", "Short.", "0 7 * * *")
    assert (schedule.workspace, schedule.files.count()) == (workspace, 1)


def test_a_refusal_sends_no_secret_back_and_keeps_none(admin, workspace):
    forms = {
        "/settings/models/": {"preset": "other", "name": "own", "base_url": "?", "api_key": "hush-hush"},
        f"/workspaces/{workspace.id}/tools/servers/new/": {"name": "?", "secrets": "KEY=hush-hush"},
    }
    for path, fields in forms.items():
        refusal = admin.post(path, **fields)

        assert (refusal.status_code, "again: a page cannot" in refusal.text) == (422, True)
        assert "hush" not in str([refusal.text, admin.client.cookies, dict(admin.client.session)])
