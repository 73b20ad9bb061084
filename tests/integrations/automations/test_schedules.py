import base64
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError
from django.utils import timezone

from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import NotAllowed, Refused
from integrations import jobs
from integrations.automations import launches
from integrations.automations.models import Launch, Schedule
from integrations.automations.schedules import take_next_slot
from integrations.jobs import _sweep_automations, start_automations
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from tasks.files.models import FileContent
from tests.integrations.automations.helpers import change, schedule, trigger, worker_of
from tests.supervision.proposals.teams import merge
from tests.supervision.requests.requester import plan, start, step
from tests.team import Person, at_once, fresh, text_of
from tests.workspaces.supervisor import call
from workspaces.members.services import set_access
from workspaces.needs.models import Need


def fire(scheduled):
    with time_machine.travel(fresh(scheduled).next_at):
        start_automations()
    return scheduled.launches.latest("created_at")


@pytest.fixture
def saved(admin, workspace, model):
    written = plan(step(1, "Report", "Docs", goal="Report on Harbour Books in May."))
    request = start(admin, model, written)
    admin.submit(
        f"/requests/{request.id}/save/", name="Monthly", texts="Customer = Harbour Books\nMonth = May"
    )
    return SavedPlan.objects.get()


def test_the_timing_is_explained_before_it_is_saved(reviewer):
    with time_machine.travel(timezone.now().replace(month=1, day=1)):
        said = reviewer.read("/schedules/preview/?cron=30 9 2 * *&zone=asia/tokyo")

    assert "At 09:30 on the 2nd day of" in said.replace("second", "2nd")
    assert all(f"2 {month} " in said for month in ("Jan", "Feb", "May"))
    assert "09:30 JST" in said
    assert "Bad hour" in reviewer.read("/schedules/preview/?cron=0 25 * * *")
    shown = reviewer.post("/schedules/new/", text="Report.", cron="@daily", preview="")
    assert "At 00:00 every day (UTC)" in text_of(shown)
    assert not Schedule.objects.exists()


def test_a_refusal_keeps_what_was_typed(reviewer):
    response = reviewer.post(
        "/schedules/new/", text="Long words.", repeats="once", once_at="2020-01-01T09:00"
    )

    assert response.status_code == 422
    assert all(text in text_of(response) for text in ("That time has passed.", "Long words."))


@pytest.mark.parametrize(
    ("timing", "said"),
    [
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "@daily", "zone": "Mars/Base"}, "is not a time zone"),
        ({"repeats": "once", "once_at": "2020-01-01T09:00"}, "That time has passed."),
    ],
)
def test_a_bad_timing_is_named_once(reviewer, timing, said):
    response = reviewer.post("/schedules/new/", text="Report.", **timing)

    assert (response.status_code, text_of(response).count(said)) == (422, 1)


def test_a_slot_makes_a_task_with_the_files_and_the_day(reviewer, workspace):
    upload = SimpleUploadedFile("sales.csv", b"a,b\n1,2\n")
    fields = {"zone": "Pacific/Auckland", "criteria": "Is short.", "attachments": upload}
    scheduled = schedule(reviewer, workspace, "Report for {{date}}.", "0 1 1 1 *", **fields)
    start_automations()
    assert not workspace.tasks.exists()
    year = scheduled.next_at.year + 1

    task = fire(scheduled).task

    assert (task.brief, task.criteria, task.by_name) == (f"Report for {year}-01-01.", "Is short.", "ravi")
    assert task.attachments.get().content == b"a,b\n1,2\n"
    assert f"/tasks/{task.id}/" in reviewer.get(f"/schedules/{scheduled.id}/").text


def test_erasing_a_task_and_deleting_its_schedule_leave_each_other_whole(admin, workspace):
    scheduled = schedule(admin, workspace, attachments=SimpleUploadedFile("a.txt", b"Kept"))
    admin.submit(f"/tasks/{fire(scheduled).task_id}/erase/", confirm="on")
    second = fire(scheduled).task

    admin.submit(f"/schedules/{scheduled.id}/delete/")

    assert second.attachments.get().content == b"Kept"
    assert FileContent.objects.count() == 1


def test_a_downtime_is_made_up_for_once(reviewer):
    scheduled = schedule(reviewer, cron="*/5 * * * *")
    with time_machine.travel(back := timezone.now() + timedelta(days=3), tick=False):
        start_automations()
        start_automations()
        assert "late: it was due" in reviewer.read(f"/schedules/{scheduled.id}/")

    assert Request.objects.get().state == "routing"
    assert back < fresh(scheduled).next_at <= back + timedelta(minutes=5)


@pytest.mark.postgres
def test_processes_that_race_fire_a_slot_once(admin, workspace):
    scheduled = schedule(admin, workspace)
    with time_machine.travel(scheduled.next_at):
        at_once(*[lambda: (take_next_slot(), launches.start_next_launch())] * 4)

    assert workspace.tasks.count() == scheduled.launches.count() == 1
    with pytest.raises(IntegrityError):
        scheduled.launches.create(slot=scheduled.next_at)


def test_the_idle_sweep_is_one_query_and_wakes_the_job_when_due(
    admin, monkeypatch, django_assert_num_queries
):
    scheduled, woken = schedule(admin), []
    monkeypatch.setattr(jobs, "wake", woken.append)
    with django_assert_num_queries(1):
        _sweep_automations()
    with time_machine.travel(scheduled.next_at):
        _sweep_automations()

    assert woken == ["start_errands"]


def test_once_is_once(reviewer, workspace):
    scheduled = schedule(
        reviewer, workspace, repeats="once", once_at="2099-07-01T09:00", zone="Europe/Berlin"
    )
    assert scheduled.next_at == datetime(2099, 7, 1, 7, tzinfo=UTC)

    fire(scheduled)

    assert (fresh(scheduled).next_at, workspace.tasks.count()) == (None, 1)
    assert "Finished" in reviewer.read("/schedules/")


def test_a_pause_skips_its_slots_and_still_runs_by_hand(reviewer, workspace):
    scheduled = schedule(reviewer, workspace)
    reviewer.submit(f"/schedules/{scheduled.id}/pause/")
    with time_machine.travel(timezone.now() + timedelta(days=3), tick=False):
        start_automations()
        reviewer.submit(f"/schedules/{scheduled.id}/run/")
        reviewer.submit(f"/schedules/{scheduled.id}/pause/", resume="")
        start_automations()

    assert [launch.slot for launch in scheduled.launches.all()] == [None]
    assert fresh(scheduled).next_at is not None


def test_only_its_author_or_an_admin_edits_it_and_then_it_is_theirs(admin, reviewer, workspace):
    scheduled = schedule(reviewer, workspace, attachments=SimpleUploadedFile("old.txt", b"Old"))
    edit = {"workspace": workspace.id, "text": "New.", "cron": "0 10 * * *", "dropped": "old.txt"}
    path = f"/schedules/{scheduled.id}/edit/"
    assert Person("rosa", "reviewer").post(path, **edit).status_code == 403

    admin.submit(path, attachments=SimpleUploadedFile("new.txt", b"New"), **edit)

    task = fire(scheduled).task
    assert (task.brief, task.by_name, task.attachments.get().filename) == ("New.", "ada", "new.txt")
    assert task.created_at.hour == 10


@pytest.mark.parametrize(
    ("role", "is_active", "is_moved", "said"),
    [
        ("reviewer", False, False, "can no longer log in"),
        ("viewer", True, False, "no longer has the right"),
        ("reviewer", True, True, "no longer has the right"),
    ],
)
def test_it_has_only_the_rights_that_its_author_has_now(
    admin, reviewer, workspace, role, is_active, is_moved, said
):
    scheduled = schedule(reviewer, workspace)
    only = [admin.create_workspace("Other", "Else.")] if is_moved else None
    set_access(reviewer.user, by=COMMAND_LINE, role=role, workspaces=only, is_active=is_active)

    fire(scheduled)

    assert not workspace.tasks.exists()
    assert said in admin.read("/")


def test_failures_make_one_need_which_goes_when_it_works_again(admin, reviewer, workspace):
    scheduled = schedule(reviewer, workspace)
    admin.submit(f"/workspaces/{workspace.id}/archive/")
    fire(scheduled)
    last = fire(scheduled)
    assert reviewer.read("/").count("Docs is archived") == 1
    assert "Docs is archived" not in Person("rosa", "reviewer").read("/")
    assert call("listNeeds")["needs"][0]["id"] == last.id

    admin.submit(f"/workspaces/{workspace.id}/archive/", restore="")
    reviewer.submit(f"/starts/{last.id}/")

    assert "dealt with already" in text_of(reviewer.post(f"/starts/{last.id}/"))
    assert (workspace.tasks.count(), Need.objects.count()) == (1, 0)


def test_a_crash_in_one_holds_up_no_other(admin, workspace, monkeypatch):
    scheduled = schedule(admin, workspace)
    monkeypatch.setattr(launches, "start", lambda launch, answers: 1 / 0)

    assert fire(scheduled).state == "failed"
    assert "unexpected error" in admin.read("/")


def test_a_merged_workspaces_schedules_follow_its_heir(admin, workspace):
    heir = admin.create_workspace("Writing", "Write.")
    scheduled = schedule(admin, workspace)
    worker_of(workspace)("createTask", title="Tidy", body="Tidy up.", cronSchedule="0 9 * * *")
    merge(admin, workspace, heir)

    fire(scheduled)

    assert (heir.tasks.count(), workspace.tasks.count()) == (2, 0)
    assert "which took over from Docs" in admin.read(f"/schedules/{scheduled.id}/")
    assert len(call("listTasks", workspaceId=heir.id, status="cron")["tasks"]) == 2


def test_a_plans_missing_input_is_asked_for_and_the_answer_starts_it(reviewer, saved):
    launch = fire(schedule(reviewer, plan=saved, text0="Pier Press"))
    assert "The plan needs: Month." in reviewer.read("/")
    assert reviewer.post(f"/starts/{launch.id}/", text0=" ").status_code == 422

    reviewer.submit(f"/starts/{launch.id}/", text0="June")

    assert fresh(launch).request.steps.get().goal == "Report on Pier Press in June."
    assert launch.request.state == "running"
    assert "The plan needs" not in reviewer.read("/")


def test_a_trigger_gives_a_plan_its_payload_and_asks_for_the_rest_each_time(admin, saved):
    fired = trigger(admin)
    path = f"{fired.get_absolute_url()}subscribe/?kind=plan&plan={saved.id}"
    admin.submit(path, title="Report on {{payload}}", text0="{{payload}}")
    for customer in ("Pier Press", "Quay Books"):
        admin.submit(fired.get_absolute_url(), payload=customer)
    start_automations()
    assert admin.read("/").count("The plan needs: Month.") == 2
    launch = Launch.objects.earliest("created_at")

    admin.submit(f"/starts/{launch.id}/", text0="June")

    assert "```\nPier Press\n```" in fresh(launch).request.steps.get().goal
    assert (launch.request.title, launch.request.metadata) == ("Report on …", {"trigger": "bug_found"})
    change(admin, fired, "delete")
    assert not Need.objects.filter(kind="trigger").exists()


def test_a_plans_file_is_kept_or_asked_for_and_a_bad_one_is_refused(admin, workspace, model):
    written = plan(step(1, "Report", "Docs", files=["may.csv"]))
    request = start(admin, model, written, attachments=SimpleUploadedFile("may.csv", b"a\n1\n"))
    admin.submit(f"/requests/{request.id}/save/", name="Monthly", file1="Sales")
    saved = SavedPlan.objects.get()
    kept = schedule(admin, plan=saved, file0=SimpleUploadedFile("june.csv", b"a\n2\n"))
    assert fire(kept).request.files.get().content == b"a\n2\n"
    waiting = fire(schedule(admin, plan=saved))

    refused = admin.post(f"/starts/{waiting.id}/", file0=SimpleUploadedFile("july.xlsx", b"PK\x03\x04torn"))
    assert (refused.status_code, fresh(waiting).state) == (422, "waiting")
    admin.submit(f"/starts/{waiting.id}/", file0=SimpleUploadedFile("july.csv", b"a\n3\n"))

    assert fresh(waiting).request.files.get().content == b"a\n3\n"


def test_a_deleted_plan_is_told_of(admin, saved):
    scheduled = schedule(admin, plan=saved, text0="Pier Press", text1="June")
    assert fire(scheduled).request.state == "running"
    admin.submit(f"/plans/{saved.id}/delete/")

    launch = fire(scheduled)

    assert "Its saved plan has been deleted" in admin.read("/")
    assert "No saved plans yet" in admin.read(f"/schedules/{scheduled.id}/edit/")
    admin.submit(f"/starts/{launch.id}/", skip="")
    assert not Need.objects.filter(kind="schedule").exists()


def test_the_supervisor_manages_schedules(saved):
    made = call("createSchedule", planId=saved.id, inputs={"Month": "June"}, cronSchedule="0 9 1 * *")[
        "schedule"
    ]
    assert made["openInputs"] == ["Customer"]
    changed = call("updateSchedule", scheduleId=made["id"], timeZone="Asia/Tokyo", paused=True)["schedule"]
    assert (changed["cronSchedule"], changed["inputs"], changed["nextTimes"]) == (
        "0 9 1 * *",
        {"Month": "June"},
        [],
    )

    waiting = call("runSchedule", scheduleId=made["id"])["start"]
    started = call("answerStart", startId=waiting["id"], inputs={"Customer": "Pier Press"})["start"]

    assert call("getSchedule", scheduleId=made["id"])["starts"] == [started]
    assert Request.objects.get(pk=started["requestId"]).title == "Monthly: Pier Press"
    call("deleteSchedule", scheduleId=made["id"])
    assert (call("listSchedules")["schedules"], Launch.objects.count()) == ([], 0)


def test_a_cron_task_is_listed_read_and_changed_without_blanking(workspace):
    file = {"filename": "a.txt", "data": base64.b64encode(b"Hi").decode()}
    given = {"title": "Digest", "body": "Sum up.", "assignee": "agent", "attachments": [file]}
    made = call("createTask", workspaceId=workspace.id, cronSchedule="0 9 * * *", **given)["task"]
    ids = {"workspaceId": workspace.id, "taskId": made["id"]}

    changed = call("updateScheduledTask", **ids, cronSchedule="0 10 * * 1")["task"]

    assert [changed[key] for key in ("status", "title", "body", "cronSchedule")] == [
        "cron",
        "Digest",
        "Sum up.",
        "0 10 * * 1",
    ]
    assert call("getTask", **ids)["task"] == changed == call("listAllTasks", status="cron")["tasks"][0]
    assert (
        call("getAttachment", workspaceId=workspace.id, attachmentId=changed["attachments"][0]["id"])["Data"]
        == "SGk="
    )
    with pytest.raises(Refused, match='stays "cron"'):
        call("updateTaskStatus", **ids, status="notstarted")
    fire(Schedule.objects.get())
    (child,) = call("listTasks", workspaceId=workspace.id, status="notstarted")["tasks"]
    assert (child["parentId"], child["title"], child["assignee"]) == (made["id"], "Digest", "agent")


def test_pages_of_tasks_have_each_schedule_in_its_place(workspace):
    for number, kind in enumerate("ttsttttstts"):
        cron = "0 9 * * *" if kind == "s" else ""
        call("createTask", workspaceId=workspace.id, title=str(number), cronSchedule=cron)

    pages = [call("listAllTasks", limit=2, offset=offset) for offset in range(0, 16, 2)]

    assert [int(task["title"]) for page in pages for task in page["tasks"]] == list(range(10, -1, -1))
    assert [page.get("nextOffset") for page in pages] == [2, 4, 6, 8, 10, None, None, None]


def test_a_worker_schedules_within_bounds_and_ends_only_its_own(admin, workspace, monkeypatch):
    monkeypatch.setattr("foundation.limits.SCHEDULES_BY_WORKERS", 1)
    worker, stranger = worker_of(workspace), worker_of(admin.create_workspace("Other", "Else."))
    task = {"title": "Tidy", "body": "Tidy up."}
    with pytest.raises(Refused, match="once an hour at most"):
        worker("createTask", **task, cronSchedule="*/5 * * * *")
    own = worker("createTask", **task, cronSchedule="5 * * * *").removeprefix("task created with id=")
    assert worker("getTask", taskId=own).startswith(f"Task details:\nID: {own}\nTitle: Tidy\nStatus: cron\n")
    assert "- cron: 1" in worker("getWorkspace")

    with pytest.raises(Refused, match="which is the limit"):
        worker("createTask", **task, cronSchedule="5 * * * *")
    with pytest.raises(Refused, match="task not found"):
        stranger("getTask", taskId=own)
    with pytest.raises(NotAllowed):
        worker("updateTaskStatus", taskId=schedule(admin, workspace).id, status="rejected")
    worker("updateTaskStatus", taskId=own, status="rejected")
    assert Schedule.objects.get().by_name == "ada"


def test_a_one_off_that_is_resumed_after_its_time_runs_once(reviewer, workspace):
    once_at = timezone.now() + timedelta(days=1)
    scheduled = schedule(reviewer, workspace, repeats="once", once_at=f"{once_at:%Y-%m-%dT%H:%M}", zone="UTC")
    with time_machine.travel(once_at + timedelta(days=1)):
        for _ in range(2):
            reviewer.submit(f"/schedules/{scheduled.id}/pause/")
            reviewer.submit(f"/schedules/{scheduled.id}/pause/", resume="")
            start_automations()
            assert (workspace.tasks.count(), fresh(scheduled).next_at) == (1, None)
