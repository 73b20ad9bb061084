"""Triggers that tasks fire: by being approved, or by what their workers publish."""

from datetime import timedelta

import pytest
from django.utils import timezone

from foundation.errors import Refused
from integrations.automations.models import Firing, Launch, Publication
from integrations.erasure import rows
from integrations.jobs import start_automations
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.api.client import Caller
from tests.integrations.automations.helpers import TRIGGERS, release, subscribe, trigger, worker_of
from tests.model_server import Reply
from tests.supervision.proposals.teams import decide, draft
from tests.tasks.tools.calls import use
from tests.team import fresh, text_of, work
from tests.workspaces.supervisor import call


@pytest.fixture
def outside(admin):
    return admin.create_workspace("Scanner", "Find bugs.", runner="external", runs_at_once="")


@pytest.fixture
def bug_found(admin, workspace, outside):
    made = trigger(admin, publishers=[outside], description="For each bug.")
    subscribe(admin, made, workspace)
    return made


@pytest.fixture
def worker(outside):
    return worker_of(outside)


def attempt(worker, task, *payloads, text="Done."):
    assert task.id in worker("getTask")
    for payload in payloads:
        assert worker("publishEvent", name="bug_found", payload=payload) == 'event "bug_found" published'
    if text:
        worker("submitOutput", taskId=task.id, text=text)
    return fresh(task)


def approve(admin, task):
    admin.judge(task, "approve")
    release()


def payloads():
    return sorted(Firing.objects.values_list("payload", flat=True))


def test_a_payload_is_seen_by_the_reviewer_and_released_after_the_approval(
    admin, workspace, outside, worker, bug_found
):
    task = attempt(worker, admin.add_task(outside), "Leak in <b>login</b>.", "Leak in <b>login</b>.")
    for page in (f"/review/{task.id}/", "/", "/review/list/"):
        assert "Approving fires bug_found , with this from the worker: Leak in <b>login</b>." in admin.read(
            page
        )
    assert call("getTask", taskId=task.id)["task"]["firesOnApproval"][0]["payload"] == "Leak in <b>login</b>."
    release()
    admin.judge(task, "approve")
    start_automations()
    assert payloads() == []

    release()

    started = workspace.tasks.get()
    assert "Leak in <b>login</b>." in started.brief
    assert "Scanner" not in started.brief + started.title
    admin.undo(task)
    assert fresh(task).state == "approved"


@pytest.mark.parametrize("ending", ["reject", "undo", "unlist"])
def test_a_payload_stays_in_unless_an_approval_and_the_listing_stand(
    admin, outside, worker, bug_found, ending
):
    task = attempt(worker, admin.add_task(outside), "Leak.")
    admin.judge(task, "reject" if ending == "reject" else "approve", note="No.")
    if ending == "undo":
        admin.undo(task)
    if ending == "unlist":
        admin.submit(f"{TRIGGERS}{bug_found.id}/edit/", name="bug_found")

    release()

    assert payloads() == []


def test_only_the_approved_attempts_payloads_are_released(admin, outside, worker, bug_found):
    task = attempt(worker, admin.add_task(outside), "Sent back.")
    admin.judge(task, "revise", note="Again.")
    with pytest.raises(Refused, match="back in the inbox"):
        worker("publishEvent", name="bug_found", payload="Late.", taskId=task.id)
    attempt(worker, task, "Failed.", text="")
    worker("reportFailure", taskId=task.id, reason="Broke.")
    admin.submit(f"/tasks/{task.id}/retry/")
    attempt(worker, task, "Before the question.", text="")
    worker("askQuestion", taskId=task.id, question="Which?")
    admin.submit(f"/tasks/{task.id}/", message="That.")
    attempt(worker, task, "Last.", text="Better.")

    admin.judge(task, "edit", edited_text="Best.")
    release()

    assert payloads() == ["Before the question.", "Last."]


def test_nobody_approves_a_payload_that_came_after_they_looked(admin, outside, worker, bug_found):
    task = attempt(worker, admin.add_task(outside))
    seen = task.output_id
    worker(
        "publishEvent",
        name="bug_found",
        payload="Leak.",
        taskId=task.id,
        faq=[{"q": "Where?", "a": "Login."}],
    )

    assert admin.judge(task, "approve", output_id=seen, follow=True).status_code == 409
    approve(admin, task)

    assert payloads() == ["Leak.\n\nQ: Where?\nA: Login."]


def test_a_worker_learns_only_of_the_names_that_are_listed_for_it(
    admin, workspace, outside, worker, bug_found
):
    secret = trigger(admin, "payroll_ready", publishers=[workspace])
    attempt(worker, admin.add_task(outside), text="")
    refusals = set()
    for name in (secret.name, secret.id, "unknown"):
        for tool, arguments in (
            ("publishEvent", {"name": name}),
            ("createTask", {"title": "T", "body": "B", "eventId": name}),
        ):
            with pytest.raises(Refused) as refusal:
                worker(tool, **arguments)
            refusals.add(str(refusal.value))

    assert refusals == {"event not found. This workspace may publish: bug_found."}
    assert worker("getWorkspace").endswith("Events that you may publish:\n- bug_found: For each bug.")


def test_the_built_in_agent_publishes_only_where_names_are_listed(admin, workspace, model):
    admin.finished_task(workspace)
    assert "publish_event" not in str(model.requests)
    subscribe(admin, trigger(admin, publishers=[workspace]))
    model.script(Reply(tool_calls=[("publish_event", {"name": "bug_found", "payload": "Leak."})]), "Done.")

    approve(admin, admin.finished_task(workspace))

    assert "```\nLeak.\n```" in Request.objects.get().text


def test_an_approved_task_fires_the_triggers_that_watch_it_or_that_it_names(admin, workspace, model):
    watching, named = trigger(admin, "written", watched=[workspace]), trigger(admin, "named")
    given = {"workspaceId": workspace.id, "title": "Greet", "assignee": "agent"}
    made = [call("createTask", **given, eventId=each.id)["task"] for each in (named, watching)]
    assert made[0]["eventId"] == named.id
    model.default = "Hello."
    work()

    for task in workspace.tasks.all():
        assert "Approving fires written , with this task's title" in admin.read(f"/review/{task.id}/")
        approve(admin, task)

    assert (watching.firings.count(), named.firings.get().payload) == (2, "Greet\n\nHello.")


@pytest.mark.parametrize("by_way_of", ["task", "request", "move", "offshoot", "rest"])
def test_a_circle_stops_at_the_bound_and_tells_a_person(admin, workspace, outside, monkeypatch, by_way_of):
    monkeypatch.setattr("foundation.limits.CHAIN_DEPTH", 2)
    circle = trigger(admin, publishers=[outside])
    subscribe(admin, circle, {"request": None, "move": workspace}.get(by_way_of, outside))
    admin.submit(circle.get_absolute_url(), payload="Go.")
    start_automations()
    over_rest = Caller("scanner", outside)
    worker = worker_of(outside, over_rest.secret)

    for _ in range(2):
        launch = Launch.objects.latest("created_at")
        if by_way_of == "request":
            admin.submit(f"/requests/{launch.request_id}/choose/", workspace_id=outside.id)
        if by_way_of == "move":
            admin.submit(f"/tasks/{launch.task_id}/move/", workspace_id=outside.id)
        if by_way_of == "offshoot":
            attempt(worker, launch.task)
            worker("createTask", title="More", body="More.")
        if by_way_of == "rest":
            attempt(worker, launch.task)
            over_rest.post("/tasks", brief="More.")
        approve(admin, attempt(worker, outside.tasks.get(state="queued"), "Again."))

    held = Launch.objects.get(state="held")
    assert "2 times in a row" in admin.read("/")
    with pytest.raises(Exception, match="Only a person"):
        call("answerStart", startId=held.id)
    admin.submit(f"/starts/{held.id}/")
    assert (fresh(held).state, held.depth) == ("started", 1)


def test_a_chain_that_fans_out_stops_at_its_total(admin, outside, worker, monkeypatch):
    monkeypatch.setattr("foundation.limits.STARTS_A_CHAIN", 3)
    subscribe(admin, trigger(admin, publishers=[outside]), outside)
    approve(admin, attempt(worker, admin.add_task(outside), "One.", "Two."))

    approve(admin, attempt(worker, outside.tasks.filter(state="queued").in_turn()[0], "3.", "4.", "5."))

    assert sorted(Launch.objects.values_list("state", flat=True)) == ["held"] * 2 + ["started"] * 3
    assert admin.read("/").count("has started 3 pieces of work") == 1


@pytest.mark.parametrize("erased", ["source", "sequel"])
def test_erasure_reaches_payloads_and_the_work_that_holds_them(
    admin, workspace, outside, worker, bug_found, erased
):
    subscribe(admin, bug_found, text="Tell the customer.")
    source = attempt(worker, admin.add_task(outside), "Mara Quill's card leaked.")
    approve(admin, source)
    task = source if erased == "source" else workspace.tasks.get()
    path = f"/tasks/{task.id}/erase/"
    assert "More would now be erased" in text_of(admin.post(path, confirm="on"))
    assert "All of Tell the customer. , which a trigger started" in admin.read(path)

    call("eraseTask", taskId=task.id, withRelated=True)

    tables = (Firing, Task, Request, Launch, *([Publication] if erased == "source" else []))
    assert "Mara" not in str([list(table.objects.values()) for table in tables])
    assert "Its payload was erased" in admin.read(bug_found.get_absolute_url())


@pytest.mark.parametrize("erased", ["source", "sequel"])
@pytest.mark.parametrize("deleted", ["trigger", "subscription"])
def test_erasure_finds_what_a_deleted_trigger_or_subscription_started(
    admin, workspace, outside, worker, bug_found, erased, deleted
):
    first, _ = bug_found.subscriptions.get(), subscribe(admin, bug_found, text="Tell the customer.")
    source = attempt(worker, admin.add_task(outside), "Mara Quill's card leaked.")
    approve(admin, source)
    sequel = workspace.tasks.get()
    if deleted == "trigger":
        admin.submit(f"{bug_found.get_absolute_url()}change/", do="delete")
    else:
        admin.submit(first.get_absolute_url(), do="delete")
    assert Launch.objects.count() < 2

    call("eraseTask", taskId=(source if erased == "source" else sequel).id, withRelated=True)

    assert "Mara" not in str([list(table.objects.values()) for table in (Firing, Task, Request)])


def test_work_that_starts_from_a_payload_during_its_erasure_is_not_left_behind(
    admin, workspace, outside, worker, bug_found, monkeypatch
):
    admin.submit(f"/workspaces/{workspace.id}/archive/")
    source = attempt(worker, admin.add_task(outside), "Mara Quill's card leaked.")
    approve(admin, source)
    admin.submit(f"/workspaces/{workspace.id}/archive/", restore="")

    with monkeypatch.context() as patch:
        patch.setattr(rows, "stop_imports", lambda _: call("answerStart", startId=Launch.objects.get().id))
        with pytest.raises(Refused, match="More would now be erased"):
            call("eraseTask", taskId=source.id)

    call("eraseTask", taskId=source.id, withRelated=True)
    assert workspace.tasks.get().brief == "[erased]"


def test_a_merge_hands_on_the_triggers_and_its_undo_takes_them_back(admin, workspace, model):
    gone = admin.create_workspace("Manuals", "Write the manuals.")
    written, _ = trigger(admin, "written", watched=[gone]), trigger(admin, publishers=[gone])
    proposal = draft(admin, "merge", workspace, gone)
    said = "Docs takes over, for all its work: firing the trigger written, publishing the trigger bug_found."
    assert said in admin.read(proposal.get_absolute_url())
    decide(admin, proposal, "accept")
    for page in ("", "edit/"):
        assert "Manuals (merged into Docs)" in admin.read(written.get_absolute_url() + page)

    task = admin.finished_task(workspace, "Merged.")
    assert "Approving fires written" in admin.read(f"/review/{task.id}/")
    model.script(use("publish_event", name="bug_found", payload="Blank page."))
    approve(admin, admin.finished_task(workspace, "Publishes."))
    assert payloads() == ["Blank page.", "Publishes.\n\nDone."]

    decide(admin, proposal, "undo")
    approve(admin, fresh(task))
    assert (proposal.state, len(payloads())) == ("undone", 2)


def test_the_files_of_an_approved_output_go_along(admin, workspace, outside, model):
    subscribe(admin, trigger(admin, watched=[workspace]), outside)
    model.script(use("write_file", name="sums.csv", content="North,4711"))

    approve(admin, admin.finished_task(workspace))

    file = outside.tasks.get().attachments.get()
    assert (file.filename, file.content) == ("sums.csv", b"North,4711")


def test_old_firings_are_pruned_but_lose_no_work_and_no_link(admin, outside):
    fired = trigger(admin)
    call("fireTrigger", trigger=fired.id, payload="Nobody listens.")
    subscribe(admin, fired, outside)
    for letter in "ab":
        call("fireTrigger", trigger=fired.id, payload=letter * 1000)
    start_automations()
    Launch.objects.filter(firing__payload__startswith="b").update(state="failed", task=None)
    Firing.objects.update(created_at=timezone.now() - timedelta(days=31))

    call("fireTrigger", trigger=fired.id, payload="c" * 1000)
    start_automations()

    assert payloads() == ["a" * 300, "b" * 1000, "c" * 1000]
    call("eraseTask", taskId=outside.tasks.earliest("created_at").id)
    assert payloads() == ["", "b" * 1000, "c" * 1000]
