import email
import email.policy
import socketserver
import threading
from datetime import timedelta

import pytest
from apprise import Apprise
from django.utils import timezone

from integrations import jobs
from integrations.destinations import notices
from integrations.destinations.models import Channel
from integrations.destinations.services import note_problem
from tests.integrations.destinations.receivers import add_webhook
from tests.supervision.proposals.teams import hand_in, queue
from tests.team import at_once, in_background, text_of


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(notices, "GRACE", timedelta())


def add_channel(admin, url, **fields):
    form = {"name": "Team", "url": url.replace("http", "json"), "minutes_between": 5, "shows_titles": "on"}
    admin.submit("/integrations/notices/", **form | fields)
    return Channel.objects.latest("created_at")


def when_next_due():
    Channel.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    jobs.send_notices()


@pytest.mark.postgres
def test_needs_are_told_once_in_batches_each_with_its_link(admin, workspace, receiver):
    admin.finished_task(workspace, "From before.")
    add_channel(admin, receiver.url)
    first, second = (admin.finished_task(workspace, brief) for brief in ("First.", "Second."))
    admin.judge(admin.finished_task(workspace, "Dealt with."), "approve")
    at_once(jobs.send_notices, jobs.send_notices)
    third = admin.finished_task(workspace, "Third.")
    jobs.send_notices()
    assert len(receiver.events) == 1
    when_next_due()
    when_next_due()

    def line(task):
        return f"Review in Docs: {task.title}\nhttp://testserver/review/{task.id}/"

    assert [(event["title"], event["message"]) for event in receiver.events] == [
        ("AgentRQ: 2 things need you", f"{line(first)}\n\n{line(second)}"),
        ("AgentRQ: 1 thing needs you", line(third)),
    ]


def test_a_channel_keeps_to_its_kinds_and_workspaces_and_can_leave_out_titles(admin, workspace, receiver):
    add_channel(admin, receiver.url, kinds="escalation", workspaces=workspace.id, shows_titles="")
    admin.finished_task(workspace)
    for each in (admin.create_workspace("Other", "Do other things."), workspace):
        admin.judge(task := admin.finished_task(each, "Secret."), "escalate", note="Unsure.")
    when_next_due()

    assert receiver.events[0]["message"] == f"Escalation in Docs\nhttp://testserver/review/{task.id}/"


def test_a_title_cannot_call_a_whole_chat_and_a_long_batch_is_cut(admin, workspace, receiver, monkeypatch):
    monkeypatch.setattr(notices, "NEEDS_NAMED", 1)
    add_channel(admin, receiver.url)
    for _ in range(3):
        admin.finished_task(workspace, "<!channel> @everyone [pay](http://127.0.0.1:9/)")
    when_next_due()

    message = receiver.events[0]["message"]
    assert not any(live in message for live in ("<!", "@everyone", "]("))
    assert message.endswith("And 2 more\nhttp://testserver/")


def test_a_notice_that_fails_is_sent_later_and_a_person_is_told(admin, workspace, receiver):
    channel = add_channel(admin, receiver.url)
    receiver.answers.extend([(500, {})] * 3)
    task = admin.finished_task(workspace)
    for _ in range(3):
        when_next_due()
    assert "Team keeps failing" in admin.read("/")
    assert "s3cret" not in admin.get(channel.get_absolute_url()).text
    when_next_due()

    assert task.id in receiver.events[3]["message"]
    assert "keeps failing" not in admin.read("/")


def test_a_test_arrives_by_mail(admin):
    mails = []

    class Mailbox(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=agentrq@example.com&to=team@example.com"
        channel = add_channel(admin, url)
        admin.submit(f"{channel.get_absolute_url()}act/", test="")
        jobs.send_notices()

    mail = email.message_from_bytes(mails[0], policy=email.policy.default)
    assert (mail["To"], mail["Subject"]) == ("team@example.com", "AgentRQ: a test")
    assert "The last notice was sent" in admin.read(channel.get_absolute_url())


def test_slack_is_sent_the_title_as_text_and_a_link(admin, workspace, receiver, monkeypatch):
    slack = type(Apprise.instantiate(address := "slack://T1/B2/s3cret"))
    monkeypatch.setattr(slack, "webhook_url", receiver.url)
    receiver.says = b"ok"
    channel = add_channel(admin, address)
    task = admin.finished_task(workspace, "Q&A <!here>")
    when_next_due()

    (message,) = receiver.events[0]["attachments"]
    assert "https:" not in str(receiver.events)
    assert message["title"] == "AgentRQ: 1 thing needs you"
    assert (
        message["text"] == f"Review in Docs: Q&amp;A \u2039!here\u203a\nhttp://testserver/review/{task.id}/"
    )
    assert "The last notice was sent" in admin.read(channel.get_absolute_url())


def test_an_address_of_no_service_is_refused(admin):
    page = admin.post("/integrations/notices/", name="Team", url="team@example.com", minutes_between=5)
    assert "not an address of a service" in text_of(page)


def test_the_tab_counts_what_needs_this_person(admin, outsider, workspace):
    admin.finished_task(workspace)

    assert "<title>(1) Requests" in admin.get("/requests/").text
    assert [person.get("/status/").json()["needs"] for person in (admin, outsider)] == [1, 0]


def test_a_batch_too_long_for_discord_is_sent_in_parts(admin, receiver, monkeypatch):
    discord = type(Apprise.instantiate(address := "discord://1234567890/s3cret"))
    monkeypatch.setattr(discord, "notify_url", receiver.url)
    add_channel(admin, address, kinds="review")
    workspace = admin.create_workspace("Long name " * 8, "Write.")
    tasks = queue(admin, workspace, ["Long title " * 8] * 10)
    for task in tasks:
        hand_in(task)
    when_next_due()

    parts = [event["content"] for event in receiver.events]
    assert [len(part) <= 2000 for part in parts] == [True, True]
    assert [task.id for task in tasks if f"http://testserver/review/{task.id}/" not in "\n".join(parts)] == []


@pytest.mark.postgres
def test_a_test_during_a_notice_neither_repeats_it_nor_waits_for_the_rest(admin, workspace, receiver):
    channel = add_channel(admin, receiver.url)
    admin.finished_task(workspace)
    reached, go_on = threading.Event(), threading.Event()
    receiver.answers.append(lambda: (reached.set(), go_on.wait(60), (200, {}))[2])
    slow = in_background(when_next_due)
    assert reached.wait(60)

    admin.submit(f"{channel.get_absolute_url()}act/", test="")
    jobs.send_notices()
    go_on.set()
    slow.result(60)

    assert [event["title"] for event in receiver.events] == ["AgentRQ: 1 thing needs you", "AgentRQ: a test"]


def test_a_notice_names_what_is_broken(admin, receiver):
    add_channel(admin, receiver.url)
    webhook, _ = add_webhook(admin, receiver.url)
    note_problem(webhook, "It answered 500.", needs_a_person=True)
    admin.create_workspace("Docs", "Write.")
    when_next_due()

    assert sorted(receiver.events[0]["message"].split("\n\n")) == [
        "Model: None is chosen\nhttp://testserver/settings/models/",
        f"Webhook: Tracker keeps failing\nhttp://testserver{webhook.get_absolute_url()}",
    ]
