"""“Do this every Monday”, and what erasing that work takes with it."""

import re
from datetime import UTC, datetime

from django.core.files.uploadedfile import SimpleUploadedFile

from integrations.automations.models import Schedule
from supervision.cards.models import Card
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from tasks.files.models import FileContent
from tests.supervision.cards.telling import card_for, confirm, edit, read, tell
from tests.supervision.requests.requester import finish, plan, settle, start, step
from tests.team import fresh
from workspaces.needs.models import Need


def sheet(name="sales.csv"):
    return SimpleUploadedFile(name, f"file,total\n{name},3\n".encode())


def run(person, schedule):
    person.submit(f"{schedule.get_absolute_url()}run/")
    launch = schedule.launches.get()
    assert launch.state == "started", launch.note
    return launch.task or launch.request


def test_this_is_the_threads_last_work_with_its_worker_and_files(workspace, admin, model, settings):
    settings.LOCAL_TIME_ZONE = "Europe/Berlin"
    task = admin.finished_task(workspace, "Sum up the sales.", attachments=sheet(), criteria="Is short.")
    admin.judge(task, "approve")
    aside = tell(admin, model, ("pauseWorker", {"worker": "Docs"}), after=task)

    card = card_for(admin, model, "scheduleWork", after=aside, cron="0 9 * * MON")

    shown = read(admin, card)
    assert "Schedule a task for Docs" in shown
    assert "When At 09:00 on Monday (Europe/Berlin)" in shown
    assert len(re.findall(r"Mon \d+ \w+ \d{4}, 09:00 CES?T", shown)) == 3
    assert "Work Sum up the sales. Criteria Is short. The same files each time sales.csv" in shown
    assert "is not a time zone" in edit(admin, card, zone="Mars")
    edit(admin, card, zone="asia/tokyo")
    assert not Schedule.objects.exists()

    confirm(admin, fresh(card))

    schedule = Schedule.objects.get()
    assert (schedule.zone, schedule.cron, schedule.by_id) == ("Asia/Tokyo", "0 9 * * MON", admin.user.id)
    again = run(admin, schedule)
    assert (again.workspace, again.brief, again.criteria) == (workspace, task.brief, "Is short.")
    assert again.attachments.get().content == task.attachments.get().content


def test_a_follow_up_is_repeated_with_the_turns_that_give_it_its_meaning(workspace, admin, model):
    task = admin.finished_task(workspace, "Sum up the sales.", attachments=sheet())
    admin.judge(task, "approve")
    made = admin.create(f"/tasks/{task.id}/continue/", text="Now in French.")
    settle()
    request = finish(admin, Request.objects.get(pk=made))

    confirm(admin, card_for(admin, model, "scheduleWork", after=request, cron="@weekly"))

    again = run(admin, Schedule.objects.get())
    assert (again.workspace, again.brief) == (workspace, "Sum up the sales.\n\nThen: Now in French.")
    assert again.attachments.get().filename == "sales.csv"


def test_a_plan_is_saved_under_a_free_name_and_runs_without_planning(workspace, admin, model):
    written = plan(
        step(1, "Sum", "Docs", files=["b.csv"]), step(2, "Tell", "Docs", after=[1], files=["a.csv"])
    )
    request = finish(admin, start(admin, model, written, attachments=[sheet("a.csv"), sheet("b.csv")]))
    card = card_for(admin, model, "scheduleWork", after=request, onceAt="2199-01-01T09:00+01:00")
    assert "Steps Sum (Docs) Tell (Docs) Saves the plan as Prepare the launch." in read(admin, card)

    admin.submit(f"/requests/{request.id}/save/", name="Prepare the launch.")
    assert "its name has been taken" in confirm(admin, card)
    assert "Saves the plan as Prepare the launch. (2)" in edit(admin, card)
    confirm(admin, fresh(card))

    schedule = Schedule.objects.get()
    assert (SavedPlan.objects.count(), schedule.once_at) == (2, datetime(2199, 1, 1, 8, tzinfo=UTC))
    again = run(admin, schedule)
    assert again.state == "running"
    assert [(each.title, each.filenames) for each in again.steps.all()] == [
        ("Sum", ["b.csv"]),
        ("Tell", ["a.csv"]),
    ]
    assert all(file.filename.encode() in file.content for file in again.files.all())


def test_erasing_work_takes_its_cards_their_schedules_and_the_copies_that_ran(
    workspace, admin, reviewer, model
):
    task = admin.finished_task(workspace, "Sum up the sales.", attachments=sheet())
    admin.judge(task, "approve")
    confirm(admin, card_for(admin, model, "scheduleWork", after=task, cron="0 9 * * MON"))
    card_for(admin, model, "scheduleWork", after=task, cron="0 9 * * TUE")
    copy = run(admin, Schedule.objects.get())
    settle()
    unrelated = card_for(reviewer, model, "makeWorker", name="Ann Smith", mission="Write to Ann Smith.")

    def erase(path):
        page = admin.get(path)
        agreed = re.search(r'name="tasks"\s+value="([^"]*)"', page.text)[1]
        admin.submit(path, confirm="on", tasks=agreed)
        return page.text

    assert "A schedule</a> that repeats it" in erase(f"/tasks/{task.id}/erase/")
    assert list(Card.objects.all()) == [unrelated]
    assert fresh(copy).erased_at
    assert not (Schedule.objects.exists())
    assert not (FileContent.objects.exists())

    erase(f"/requests/{unrelated.request_id}/erase/")
    assert not (Card.objects.exists())
    assert not (Need.objects.filter(kind="card").exists())
