import threading
from concurrent.futures import wait
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from standardwebhooks import Webhook as Verifier

from integrations import jobs
from integrations.destinations import webhooks
from integrations.destinations.models import Attempt, Delivery, Webhook
from integrations.destinations.webhooks import WAITS
from supervision.requests.models import Request
from tasks.models import Task
from tests.integrations.destinations.receivers import add_webhook, deliver, receiving
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.reviews.queue.test_batches import LIST, undo_path
from tests.supervision.proposals.teams import merge
from tests.supervision.requests import requester
from tests.tasks.tools.calls import use
from tests.team import at_once, fresh, in_background, prompt_of, text_of, work
from tests.workspaces.supervisor import call


@pytest.fixture(autouse=True)
def no_time_to_undo(settings):
    settings.UNDO_SECONDS = 0


def approved(admin, workspace, brief="Write a greeting."):
    admin.judge(task := admin.finished_task(workspace, brief), "approve")
    return task


def make_due():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now() - timedelta(seconds=1))


def test_an_approved_edit_arrives_signed_with_its_origin(admin, workspace, receiver):
    webhook, secret = add_webhook(admin, receiver.url)
    origin = {"reference": "shop#12", "sourceUrl": "https://example.com/12", "metadata": {"number": 12}}
    made = call("createTask", workspaceId=workspace.id, title="Grüße", assignee="agent", **origin)
    work()
    deliver()
    admin.judge(task := Task.objects.get(pk=made["task"]["id"]), "edit", edited_text="Schöner.")
    deliver()

    ((headers, body),) = receiver.posts
    event = Verifier(secret).verify(body, headers)
    sent = event["data"]["task"]
    assert (event["type"], sent["output"]["text"], sent["verdict"]["by"]) == (
        "task.approved",
        "Schöner.",
        "ada",
    )
    assert sent | origin | {"url": f"http://testserver/tasks/{task.id}/"} == sent
    assert "Delivered" in admin.read(webhook.get_absolute_url())
    assert headers["webhook-id"] in admin.read(Delivery.objects.get().get_absolute_url())
    stored = str(list(Webhook.objects.values())) + admin.get(webhook.get_absolute_url()).text
    assert "s3cret" not in stored
    assert secret not in stored


def test_a_verdict_can_be_undone_until_it_is_sent(admin, workspace, receiver, settings):
    add_webhook(admin, receiver.url)
    settings.UNDO_SECONDS = 60
    task = approved(admin, workspace)
    deliver()
    admin.undo(task)
    assert (fresh(task).state, task.release_at, receiver.posts) == ("in_review", None, [])

    settings.UNDO_SECONDS = 0
    admin.judge(task, "approve")
    deliver()

    assert "the result was already sent" in admin.read("/review/")
    assert "the result was already sent" in text_of(admin.undo(task, follow=True))
    assert (fresh(task).state, len(receiver.posts)) == ("approved", 1)


def test_a_result_that_no_webhook_wants_can_still_be_undone(admin, workspace, receiver):
    add_webhook(admin, receiver.url, workspaces=admin.create_workspace("Other", "Do other things.").id)
    task = approved(admin, workspace)
    deliver()
    admin.undo(task)

    assert (fresh(task).state, receiver.posts) == ("in_review", [])


def test_a_new_webhook_is_not_sent_the_past(admin, workspace, receiver):
    approved(admin, workspace)
    admin.finished_task(workspace)
    deliver()
    add_webhook(admin, receiver.url, Webhook.Event.values)
    deliver()

    assert receiver.posts == []


@pytest.mark.postgres
def test_undo_racing_the_release_either_wins_or_is_told(admin, workspace, receiver):
    add_webhook(admin, receiver.url)
    tasks = []
    for number in range(4):
        tasks.append(task := approved(admin, workspace, f"Greeting {number}."))
        at_once(lambda task=task: admin.undo(task), jobs.release_results)
    deliver()

    sent = [event["data"]["task"]["id"] for event in receiver.events]
    assert sent == [task.id for task in tasks if fresh(task).state == "approved"]


def test_retries_keep_the_id_and_the_body_and_end_with_a_person(admin, workspace, receiver):
    webhook, _ = add_webhook(admin, receiver.url)
    receiver.answers.extend(
        [(503, {"Retry-After": 900}), (302, {"Location": receiver.url}), *[(500, {})] * 9]
    )
    approved(admin, workspace)
    deliver()
    deliver()
    assert len(receiver.posts) == 1
    assert Delivery.objects.get().due_at > timezone.now() + timedelta(seconds=800)
    for _ in range(12):
        make_due()
        deliver()
    assert (len(receiver.posts), Delivery.objects.get().state) == (11, "failed")
    assert "Tracker keeps failing It answered 500." in admin.read("/")

    admin.submit(f"{webhook.get_absolute_url()}act/", again="")
    deliver()

    assert Delivery.objects.get().state == "delivered"
    assert len({(headers["webhook-id"], body) for headers, body in receiver.posts}) == 1
    assert "keeps failing" not in admin.read("/")


@pytest.mark.postgres
def test_a_sender_that_dies_after_posting_is_followed_by_another(admin, workspace, receiver, monkeypatch):
    add_webhook(admin, receiver.url)
    approved(admin, workspace)
    with monkeypatch.context() as patch:
        patch.setattr(webhooks, "_record", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            deliver()
    Webhook.objects.update(busy_until=timezone.now() - timedelta(seconds=1))
    at_once(deliver, deliver)

    first, second = (headers["webhook-id"] for headers, _ in receiver.posts)
    assert (first, Delivery.objects.get().state) == (second, "delivered")


@pytest.mark.postgres
def test_a_stalled_receiver_holds_up_no_other(admin, workspace, receiver):
    reached, go_on = threading.Event(), threading.Event()
    receiver.answers.append(lambda: (reached.set(), go_on.wait(60), (200, {}))[2])
    with receiving() as other:
        add_webhook(admin, receiver.url)
        add_webhook(admin, other.url)
        approved(admin, workspace, "One.")
        approved(admin, workspace, "Two.")
        stalled = in_background(deliver)
        assert reached.wait(60)
        jobs.deliver_webhooks()
        assert (len(receiver.posts), len(other.posts)) == (1, 2)
        go_on.set()
        stalled.result(60)
    assert [event["data"]["task"]["title"] for event in receiver.events] == ["One.", "Two."]


def test_a_test_says_why_no_answer_came(admin, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "SECONDS", 0.2)
    done = threading.Event()
    receiver.answers.append(lambda: (done.wait(60), (200, {}))[1])
    with receiving() as gone:
        pass
    for url, said in ((receiver.url, "No answer came"), (gone.url, "Could not connect")):
        webhook, _ = add_webhook(admin, url)
        admin.submit(f"{webhook.get_absolute_url()}act/", test="")
        deliver()
        assert said in admin.read(webhook.get_absolute_url())
        monkeypatch.undo()
    done.set()


def test_a_paused_webhook_loses_nothing(admin, workspace, receiver):
    webhook, _ = add_webhook(admin, receiver.url)
    admin.submit(f"{webhook.get_absolute_url()}act/")
    approved(admin, workspace)
    deliver()
    assert receiver.posts == []
    admin.submit(webhook.get_absolute_url(), name="Renamed", events="task.approved")
    admin.submit(f"{webhook.get_absolute_url()}act/", resume="")
    deliver()

    assert len(receiver.posts) == 1


def test_a_request_is_announced_as_answered_even_if_it_is_accepted_at_once(admin, workspace, receiver):
    add_webhook(admin, receiver.url, ["request.answered", "request.accepted"])
    request = Request.objects.get(pk=admin.create("/requests/new/", text="Write a greeting."))
    admin.submit(f"/requests/{request.id}/choose/", workspace_id=workspace.id)
    work()
    admin.judge(task := workspace.tasks.get(), "approve")
    deliver()
    deliver()

    assert [event["type"] for event in receiver.events] == ["request.answered", "request.accepted"]
    assert receiver.events[0]["data"]["request"]["answer"]["text"] == fresh(task).output.text
    assert "already sent" in text_of(admin.undo(task, follow=True))


def test_erasure_and_age_take_deliveries_out_of_the_log(admin, workspace, receiver):
    add_webhook(admin, receiver.url)
    erased, old, kept = (approved(admin, workspace, brief) for brief in ("Secret.", "Old.", "Kept."))
    deliver()
    Delivery.objects.filter(task=old).update(created_at=timezone.now() - timedelta(days=31))

    call("eraseTask", taskId=erased.id)
    deliver()

    assert (Delivery.objects.get().task_id, Attempt.objects.count()) == (kept.id, 1)


@pytest.mark.parametrize(
    ("bad", "said"), [({"url": "ftp://127.0.0.1/"}, "address is not valid"), ({"events": []}, "at least one")]
)
def test_bad_settings_are_refused(admin, bad, said):
    form = {"name": "Tracker", "url": "http://127.0.0.1:9/", "events": "task.approved"} | bad
    assert said in text_of(admin.post("/integrations/webhooks/", **form))
    assert not Webhook.objects.exists()


def test_written_files_reach_the_next_step_the_answer_and_the_webhooks(admin, workspace, receiver, model):
    add_webhook(admin, receiver.url, ["task.approved", "request.answered"])
    model.default = requester.by_goal
    steps = requester.plan(
        requester.step(1, "Sums", "Docs", in_answer=True),
        requester.step(2, "Report", "Docs", after=[1], in_answer=True),
    )
    request = requester.propose(admin, model, steps)
    model.script(use("write_file", name="sums.csv", content="North,4711"))
    requester.act(admin, f"/requests/{request.id}/approve/")
    requester.judge(admin, request, "Sums", "edit", edited_text="See the file.")
    assert "North,4711" in prompt_of(requester.calls(model, "work")[-1])
    requester.finish(admin, request)
    deliver()

    sums, report, answered = (event["data"] for event in receiver.events)
    (file,) = sums["task"]["output"]["files"]
    assert (file["filename"], report["task"]["output"]["files"]) == ("sums.csv", [])
    assert answered["request"]["answer"]["files"] == [file | {"taskId": sums["task"]["id"]}]
    assert f"/attachments/{file['id']}/" in admin.get(request.get_absolute_url()).text


def test_a_webhook_follows_its_workspace_into_a_merge(admin, workspace, receiver):
    gone = admin.create_workspace("Manuals", "Write the manuals.")
    add_webhook(admin, receiver.url, workspaces=gone.id)
    approved(admin, workspace, "Before.")
    deliver()
    merge(admin, gone, workspace)
    approved(admin, workspace, "After.")
    deliver()

    assert [event["data"]["task"]["title"] for event in receiver.events] == ["After."]


def test_a_batch_cannot_take_back_what_was_sent(admin, workspace, receiver):
    add_webhook(admin, receiver.url)
    task = admin.finished_task(workspace)
    page = admin.post(LIST, output_id=task.output_id, kind="approve")
    deliver()

    assert "already sent" in text_of(admin.post(undo_path(page)))
    assert fresh(task).state == "approved"


def test_overruling_what_was_sent_is_a_new_event(admin, workspace, receiver, model):
    admin.configure(workspace, review_policy="supervisor")
    add_webhook(admin, receiver.url, ["task.approved", "task.rejected"])
    task = reviewed(admin, workspace, model, checks())
    deliver()
    admin.judge(task, "reject", note="Wrong.")
    deliver()

    assert [event["type"] for event in receiver.events] == ["task.approved", "task.rejected"]


def test_an_answer_that_an_overruling_edit_changes_is_sent_again(admin, workspace, receiver, model):
    add_webhook(admin, receiver.url, ["request.answered"])
    request = requester.propose(admin, model, requester.plan(requester.step(1, "Draft", workspace.name)))
    requester.edit(admin, request, "Draft", review="unattended")
    requester.act(admin, f"/requests/{request.id}/approve/")
    deliver()

    requester.judge(admin, request, "Draft", "edit", edited_text="Dear Ada.", this_task_only="on")
    deliver()

    assert [event["data"]["request"]["answer"]["text"] for event in receiver.events][1:] == ["Dear Ada."]


@pytest.mark.parametrize("is_undone_first", [False, True])
def test_an_accepted_answer_that_is_overruled_is_sent_again_once(
    admin, workspace, receiver, model, is_undone_first
):
    add_webhook(admin, receiver.url, ["request.answered", "request.accepted"])
    request = requester.propose(admin, model, requester.plan(requester.step(1, "Draft", workspace.name)))
    requester.edit(admin, request, "Draft", review="unattended")
    requester.act(admin, f"/requests/{request.id}/approve/")
    requester.act(admin, f"/requests/{request.id}/accept/")
    deliver()

    if is_undone_first:
        requester.judge(admin, request, "Draft", "reject", note="Wrong.", this_task_only="on")
        admin.undo(requester.piece_of(request, "Draft").task)
        requester.settle()
        deliver()
        assert fresh(request).state_note.endswith("in review.")
    requester.judge(admin, request, "Draft", "edit", edited_text="Dear Ada.", this_task_only="on")
    deliver()
    deliver()

    again = [(event["type"], event["data"]["request"]["answer"]["text"]) for event in receiver.events[2:]]
    assert again == [("request.answered", "Dear Ada."), ("request.accepted", "Dear Ada.")]
    assert "has changed since it was accepted" in receiver.events[-1]["data"]["request"]["stateNote"]


def interrupt(monkeypatch, owner, name, action):
    """Starts `action` right after that call, and lets it get as far as the locks allow."""
    original, started = getattr(owner, name), []

    def interrupted(*arguments):
        result = original(*arguments)
        if not started:
            started.append(in_background(action))
            wait(started, 1)
        return result

    monkeypatch.setattr(owner, name, interrupted)
    return started


@pytest.mark.postgres
def test_deleting_a_webhook_during_a_release_holds_up_no_other(admin, workspace, receiver, monkeypatch):
    deleted, _ = add_webhook(admin, receiver.url)
    kept, _ = add_webhook(admin, receiver.url)
    approved(admin, workspace)
    path = f"{deleted.get_absolute_url()}act/"
    started = interrupt(monkeypatch, webhooks, "task_payload", lambda: admin.submit(path, delete=""))

    jobs.release_results()

    started[0].result(60)
    assert Delivery.objects.get().webhook == kept


@pytest.mark.postgres
def test_a_task_can_be_erased_as_its_delivery_is_logged(admin, workspace, receiver, monkeypatch):
    add_webhook(admin, receiver.url)
    task = approved(admin, workspace)
    started = interrupt(monkeypatch, Attempt, "save", lambda: call("eraseTask", taskId=task.id))

    deliver()

    started[0].result(60)
    assert (Delivery.objects.count(), Attempt.objects.count()) == (0, 0)


def test_a_later_success_does_not_hide_what_was_given_up(admin, workspace, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "WAITS", ())
    monkeypatch.setattr(webhooks, "FAILURES_BEFORE_A_NEED", 1)
    webhook, _ = add_webhook(admin, receiver.url)
    receiver.answers.append((500, {}))
    for brief in ("Lost.", "Arrives."):
        approved(admin, workspace, brief)
        deliver()
    assert "1 delivery was given up." in admin.read("/")

    page = admin.submit(f"{webhook.get_absolute_url()}act/", discard="", follow=True)

    assert ("Failing" in page.text, "keeps failing" in admin.read("/")) == (False, False)
    assert Delivery.objects.get().task.title == "Arrives."


def test_a_mended_address_is_not_failing_and_is_tried_at_once(admin, workspace, receiver):
    webhook, _ = add_webhook(admin, f"{receiver.url}/typo")
    receiver.answers.append((404, {"Retry-After": 900}))
    approved(admin, workspace)
    deliver()
    assert "Failing" in admin.read("/integrations/webhooks/")

    admin.submit(webhook.get_absolute_url(), name="Tracker", url=receiver.url, events="task.approved")

    assert "Failing" not in admin.read("/integrations/webhooks/")
    deliver()
    assert Delivery.objects.get().state == "delivered"


@pytest.mark.parametrize("failures", [3, len(WAITS)])
def test_sending_again_while_an_attempt_is_open_is_not_lost(admin, workspace, receiver, failures):
    webhook, _ = add_webhook(admin, receiver.url)

    def refuse_after_the_click():
        in_background(lambda: admin.submit(reverse("act_on_webhook", args=[webhook.id]), again="")).result(60)
        return 503, {}

    approved(admin, workspace)
    jobs.release_results()
    Delivery.objects.update(failures=failures)
    make_due()
    receiver.answers.append(refuse_after_the_click)
    deliver()

    assert (len(receiver.posts), Delivery.objects.get().state) == (2, "delivered")
