"""Erasure reaches copies, what was worded from the text, and what is being written meanwhile."""

import json
import random
from contextlib import suppress
from functools import partial
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test.utils import CaptureQueriesContext

from agentrq.ops.backup import _snapshot, back_up_automatically
from agentrq.ops.schema import DatabaseSchema
from foundation.database import search
from foundation.database.search import TASK_WORDS
from foundation.errors import Refused
from integrations.erasure import storage
from integrations.erasure.models import Cleanup
from supervision.jobs import prepare_proposals, read_reports
from supervision.plans.models import SavedPlan
from supervision.proposals.detection import scan
from supervision.proposals.detection.scan import _observe
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.routing import phrases
from supervision.routing.models import Sample
from supervision.routing.services import learn_from_task
from tasks.external.activity import record_activity
from tasks.external.protocol import ReportActivity
from tasks.models import Event, Task
from tests.integrations.automations.helpers import release, subscribe, trigger
from tests.integrations.destinations.receivers import add_webhook, deliver
from tests.integrations.erasure.traces import (
    NAME,
    assert_gone,
    assert_not_backed_up,
    assert_planted,
    clear_now,
    erase,
    in_backup,
    in_tables,
    mark,
)
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import after
from tests.reviews.replay.replays import replayed
from tests.supervision.proposals import teams
from tests.supervision.requests import requester
from tests.tasks.privacy.outside import Outside
from tests.team import Person, at_once, distilled, fresh, in_background, learn, lessons_of, work
from tests.workspaces.supervisor import call
from workspaces.memory.models import MemoryVersion
from workspaces.models import Workspace

PERSON = mark("person").capitalize()


@pytest.fixture
def backups(transactional_db, settings):
    """Lets backups be made of a database whose tables came straight from the models."""
    settings.MIGRATION_MODULES = {}
    recorder = MigrationRecorder(connection)
    for app, name in DatabaseSchema().executor.loader.graph.nodes:
        recorder.record_applied(app, name)
    yield
    recorder.flush()
    for path in settings.BACKUP_DIR.glob("*"):
        path.unlink()


def copy_memory(source, target, form="json"):
    exported = call("exportMemory", workspaceId=source.id, format=form)["text"]
    return call("importMemory", workspaceId=target.id, text=exported)


def report(agent, task, *steps):
    activity = ReportActivity(task_id=task.id, run_id=task.runs.get().id, offset=0, steps=steps)
    record_activity(task, agent.agent, activity)


@pytest.mark.postgres
def test_a_word_that_went_through_every_feature_is_nowhere_afterwards(
    admin, workspace, model, backups, receiver
):
    before = back_up_automatically("upgrade")
    wrong, heir = admin.create_workspace("Wrong"), admin.create_workspace("Heir")
    coder = admin.create_workspace("Coder", runner="external")
    add_webhook(admin, receiver.url)
    subscribe(admin, trigger(admin, watched=[workspace]), wrong)
    file = SimpleUploadedFile(f"{mark('filename')}.txt", f"{NAME} {mark('file')}".encode())
    request = requester.ask(admin, f"Write to {NAME} about {mark('brief')}.", attachments=file)
    if request.state == "unrouted":
        admin.submit(f"/requests/{request.id}/choose/", workspace_id=coder.id)
    first, agent = Task.objects.get(), Outside(coder)
    agent("getTask")
    turn = {"kind": "turn", "model": "coder", "bookmark": {"conversation_id": mark("bookmark")}}
    report(agent, first, {"kind": "edit", "title": mark("title"), "text": mark("step")}, turn)
    admin.submit(f"/tasks/{first.id}/move/", workspace_id=workspace.id)
    task = workspace.tasks.get()
    model.script(
        Reply(reasoning=mark("reasoning"), tool_calls=[("read_file", {"name": file.name})]),
        Reply(tool_calls=[("ask_question", {"question": NAME})]),
    )
    requester.settle()
    for event in task.events.filter(kind=Event.Kind.REPLY):
        Event.objects.filter(pk=event.pk).update(
            data=event.data | {"sealed": json.dumps({"": mark("sealed")})}
        )
    admin.submit(task.get_absolute_url(), message=mark("message"))
    model.default = f"Dear {NAME}, {mark('output')}."
    requester.settle()
    admin.judge(task, "approve", note=f"Call {NAME} {mark('note')}.")
    requester.settle()
    replayed(admin, workspace, model, without_memory="on")
    release()
    deliver()
    requester.settle()
    model.default = "Done."
    admin.finished_task(workspace, "Write to somebody.")
    copy_memory(workspace, coder, "markdown")
    searching = admin.add_task(coder, "Write to somebody else.")
    agent("getTask")
    found = agent("searchMemory", query="Write to")
    report(agent, searching, {"kind": "tool", "title": "mcp__agentrq__searchMemory", "text": found})
    teams.merge(admin, workspace, heir)
    teams.look(admin)
    for page in ("/insights/", "/insights/reasons/", f"/search/?q={NAME}"):
        admin.get(page)
    holding = back_up_automatically("restore")
    (settings.DATA_DIR / "local-model.log").write_text(f"Could not parse {mark('log')}")
    assert_planted(f"{NAME} brief file filename bookmark title step reasoning sealed message output note")
    assert {"integrations_delivery", "integrations_firing", "reviews_trial", "supervision_sample"} <= {
        table for _, table, _ in in_tables()
    }
    assert in_backup(holding)
    assert holding.name in admin.read(f"/tasks/{task.id}/erase/")

    erase(admin, task)
    requester.settle()
    teams.settle()

    assert_gone()
    assert_not_backed_up()
    assert list(settings.BACKUP_DIR.iterdir()) == [before]


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_copies_are_followed_by_their_origin_whatever_their_words_have_become(admin, workspace, form):
    second, third, fourth = (admin.create_workspace(name) for name in ("Second", "Third", "Fourth"))
    task = admin.finished_task(workspace, f"I am {PERSON}.")
    admin.judge(task, "approve", note=f"Thank {PERSON}.")
    exported = call("exportMemory", workspaceId=workspace.id, format=form)["text"]
    call("importMemory", workspaceId=second.id, text=exported.replace("I am", "This is"))
    teams.merge(admin, second, third)
    copy_memory(third, fourth, form)
    assert fourth.memory.active().count() == 2

    erase(admin, task)

    assert call("importMemory", workspaceId=fourth.id, text=exported)["leftOut"] == 2
    assert_gone()


@pytest.mark.parametrize("masked", ["original", "copy"])
def test_a_copy_from_an_export_of_version_1_goes_though_one_side_was_stored_masked(admin, workspace, masked):
    other = admin.create_workspace("Other")
    task = admin.finished_task(workspace, f"I am ann@example.com, about {mark('brief')}.")
    admin.judge(task, "approve")
    examples = [{"task": task.brief, "output": "Done."}, {"task": "I am Bob.", "output": "Done."}]
    exported = json.dumps({"format": "agentrq-memory", "version": 1, "examples": examples})
    call("importMemory", workspaceId=other.id, text=exported)
    versions = MemoryVersion.objects.filter(item__workspace=workspace if masked == "original" else other)
    versions.filter(text__contains="about").update(text=task.brief.replace("ann@example.com", "[EMAIL_1]"))

    erase(admin, task)

    assert_gone()
    assert other.memory.active().get().current.text == "I am Bob."


def test_the_same_words_from_another_origin_stay(admin, workspace):
    other, third = admin.create_workspace("Other"), admin.create_workspace("Third")
    task = admin.finished_task(workspace)
    admin.judge(task, "reject", note="Always sign the letter.")
    admin.teach(other, "Always sign the letter.")
    copy_memory(other, third)

    erase(admin, task)

    assert [lessons_of(each) for each in (workspace, third)] == [[], ["Always sign the letter."]]


def test_an_admin_who_cannot_reach_a_copy_is_told_so(admin, workspace):
    task = admin.finished_task(workspace, mark("brief"))
    admin.judge(task, "approve")
    copy_memory(workspace, admin.create_workspace("Other"))

    page = Person("lena", "admin", workspace).post(f"/tasks/{task.id}/erase/", confirm="on")

    assert (page.status_code, fresh(task).erased_at) == (403, None)


def test_a_general_lessons_copy_stays_but_not_a_copy_of_the_note_behind_it(admin, workspace, model):
    early, late = admin.create_workspace("Early"), admin.create_workspace("Late")
    task, lesson = admin.finished_task(workspace, f"Write to {mark('note')}."), "Apologise for a late refund."
    admin.judge(task, "reject", note=f"Apologise to {mark('note')} for the late refund.")
    copy_memory(workspace, early)
    model.script(distilled(lesson))
    learn()
    copy_memory(workspace, late)

    erase(admin, task)

    assert_gone()
    assert [lessons_of(each) for each in (workspace, early, late)] == [[lesson], [], [lesson]]


def test_memory_can_be_imported_after_a_merge_that_brought_it_was_undone(admin, workspace):
    other = admin.create_workspace("Other")
    admin.teach(other, "Always sign the letter.")
    admin.judge(admin.finished_task(other), "approve")
    teams.decide(admin, teams.merge(admin, other, workspace), "undo")

    assert copy_memory(other, workspace) == {"lessons": 1, "examples": 1, "leftOut": 0}
    assert copy_memory(other, workspace)["leftOut"] == 2


def unserved(admin, name=PERSON):
    """Twelve requests that no worker fits, of which the first three name a person."""
    admin.create_workspace("Billing", teams.BILLING)
    named = [f"{text} for {name}" for text in teams.FLIGHTS[:3]]
    return teams.asked(admin, [*named, *teams.FLIGHTS[3:12]])


@pytest.mark.parametrize("name", [PERSON, NAME])
def test_a_name_goes_from_the_team_with_the_last_request_that_has_it(admin, model, name):
    requests = unserved(admin, name)
    (proposal,) = teams.look(admin)
    assert name in proposal.new_mission
    path = proposal.get_absolute_url()
    admin.submit(
        f"{path}edit/",
        version=proposal.version,
        new_name=f"Flights for {name}, {name} and luggage",
        new_mission=proposal.new_mission,
        request_ids=proposal.request_ids,
    )
    teams.decide(admin, proposal, "accept")
    teams.asked(admin, teams.FLIGHTS[12:14])
    work()
    teams.merge(admin, proposal.created, heir := admin.create_workspace("Trips", "Plan holidays."))
    for request in requests[:2]:
        erase(admin, request)
    assert name in fresh(heir).mission.text
    assert "Words that Trips has from it" in admin.read(f"/requests/{requests[2].id}/erase/")

    erase(admin, requests[2])

    assert_gone()
    assert fresh(proposal.created).name == "Flights and luggage"
    assert "flight" in fresh(heir).mission.text
    assert "Create “Flights and luggage”" in admin.read("/insights/timeline/")


@pytest.mark.parametrize("moment", ["look", "wording", "later"])
def test_an_open_proposal_keeps_no_word_of_what_is_erased(admin, model, monkeypatch, moment):
    requests = unserved(admin)

    def erase_all():
        for request in requests[:3]:
            erase(admin, request)

    def wording(_):
        return json.dumps({"subject": f"flights of {PERSON}", "name": PERSON, "mission": "Book flights."})

    if moment == "look":
        observe = _observe
        monkeypatch.setattr(scan, "_observe", lambda space: (observe(space), erase_all())[0])
    teams.look(admin)
    model.script(after(erase_all, wording) if moment == "wording" else wording)
    prepare_proposals()
    if moment == "later":
        assert Proposal.objects.get().new_name == PERSON
        teams.asked(admin, teams.FLIGHTS[12:14])
        erase_all()

    assert_gone()


def test_a_specialist_that_was_kept_loses_the_words_of_its_request(admin, model):
    specialist = {"specialist_role": f"Poet of {PERSON}", "specialist_context": f"You praise {PERSON}."}
    plan = requester.plan(requester.step(1, "Poem", "(none fits)", **specialist))
    request = requester.start(admin, model, plan, text=f"An ode to {PERSON}.")
    kept = Workspace.objects.get(is_temporary=True)
    call("keepSpecialist", workspaceId=kept.id)

    erase(admin, request)

    assert_gone()
    assert (fresh(kept).name, kept.archived_at) == ("Poet", None)


@pytest.mark.parametrize("word", [mark("rare"), "Mara Quill", "the customer"])
def test_runs_of_its_saved_plan_go_if_they_have_its_details(admin, workspace, model, word):
    admin.add_task(workspace, "Restart Kubernetes.")
    plan = requester.plan(requester.step(1, "Letter", "Docs", goal=f"Tell {word} about Kubernetes."))
    first = requester.start(admin, model, plan, text=f"Write to {word} about Kubernetes.")
    admin.submit(f"/requests/{first.id}/save/", name="Letter")
    saved = SavedPlan.objects.get()
    requester.act(admin, saved.get_absolute_url())
    admin.submit(f"{saved.get_absolute_url()}delete/")
    rerun = Request.objects.exclude(pk=first.pk).get()

    erase(admin, first)

    assert_gone()
    assert (fresh(rerun).text == "[erased]") == (word != "the customer")


def test_a_follow_up_goes_if_it_has_the_tasks_details(admin, workspace):
    task = admin.add_task(workspace, f"Refund {mark('brief')}, at ann@example.com.")
    for text in (f"Ring {mark('brief')}.", "Write to ann@example.com.", "Review the refund policy."):
        call("createTask", workspaceId=workspace.id, title="Next", body=text, parentId=task.id)
    preview = call("previewErasure", taskId=task.id)
    assert (len(preview["sequelIds"]), len(preview["followUpTaskIds"])) == (2, 1)

    erase(admin, task)

    assert_gone()
    assert workspace.tasks.get(erased_at=None).brief == "Review the refund policy."


def test_a_search_that_an_agent_reports_after_the_erasure_is_not_kept(admin, workspace):
    task = admin.finished_task(workspace, mark("brief"))
    admin.judge(task, "approve")
    admin.configure(workspace, runner="external")
    later, agent = admin.add_task(workspace), Outside(workspace)
    agent("getTask")

    erase(admin, task)
    report(agent, later, {"kind": "tool", "title": "mcp__agentrq__searchMemory", "text": mark("brief")})

    assert later.events.get(kind=Event.Kind.PROGRESS).text == "[erased]"
    assert_gone()


def test_a_plan_that_is_being_written_from_an_erased_one_is_begun_again(admin, workspace, model):
    copied = requester.plan(requester.step(1, mark("step"), "Docs"))
    first = requester.start(admin, model, copied)
    model.script(after(lambda: erase(admin, first), lambda _: copied))

    second = requester.propose(admin, model, requester.plan(requester.step(1, "Afresh", "Docs")))

    assert [step.title for step in second.steps.all()] == ["Afresh"]
    assert_gone()


def test_the_router_learns_nothing_from_a_task_that_is_erased_as_it_reads_it(admin, workspace, monkeypatch):
    task = admin.finished_task(workspace, mark("brief"))
    admin.judge(task, "approve")
    erasures, gist = [], phrases.gist

    def erase_meanwhile(text):
        if not erasures:
            erasures.append(in_background(lambda: call("eraseTask", taskId=task.id)))
            # It cannot end while the router holds the lock.
            with pytest.raises(TimeoutError):
                erasures[0].result(1)
        return gist(text)

    monkeypatch.setattr("supervision.routing.services.gist", erase_meanwhile)
    read_reports()
    erasures[0].result(60)
    learn_from_task(task)

    assert not Sample.objects.exists()
    assert_gone()


@pytest.mark.postgres
def test_approvals_moves_and_imports_beside_erasures_write_nothing_back(admin, workspace):
    other = admin.create_workspace("Other")
    tasks = teams.queue(admin, workspace, [f"{mark('brief')} {number}" for number in range(6)])
    outputs = [teams.hand_in(task) for task in tasks]

    def erase_now(task):
        while not fresh(task).erased_at:
            try:
                call("eraseTask", taskId=task.id, withRelated=True)
            except Refused as refusal:
                assert "More would now be erased" in str(refusal)  # noqa: PT017

    def act(number, task):
        if number % 2:
            admin.client.post(f"/tasks/{task.id}/move/", {"workspace_id": other.id})
        else:
            admin.client.post(f"/review/{task.id}/", {"kind": "approve", "output_id": outputs[number].id})
        read_reports()

    def copy():
        if workspace.memory.active().exists():
            with suppress(Refused):
                copy_memory(workspace, other)

    for number, task in enumerate(tasks):
        at_once(partial(act, number, task), partial(erase_now, task), read_reports, copy)

    assert_gone()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.postgres
def test_a_large_files_index_is_cleared_at_once_and_the_file_at_a_quiet_moment(
    admin, workspace, monkeypatch, seed
):
    monkeypatch.setattr(search, "_PAGES_A_STEP", 20)
    monkeypatch.setattr(storage, "SMALL_BYTES", 0)
    monkeypatch.setattr(storage, "BYTES_A_QUIET_SECOND", 1)
    chance = random.Random(seed)

    def filler():
        return "".join(chr(chance.randrange(0x3041, 0x3090)) for _ in range(chance.choice([10, 300, 9000])))

    with CaptureQueriesContext(connection) as queries:
        for _ in range(4):
            briefs = [filler() for _ in range(chance.randrange(6))]
            briefs.insert(chance.randrange(len(briefs) + 1), f"{filler()} {NAME}")
            teams.queue(admin, workspace, briefs)
            call("eraseTask", taskId=Task.objects.mentioning(NAME).get().id)
            clear_now()
            assert in_tables() == set()
    assert "VACUUM" not in [query["sql"] for query in queries]
    for task in Task.objects.filter(erased_at=None):
        assert task in Task.objects.mentioning(task.brief[-8:])

    monkeypatch.setattr(storage, "BYTES_A_QUIET_SECOND", 10**15)

    assert_gone()


@pytest.mark.postgres
def test_an_erasure_does_not_wait_for_a_long_reader_and_is_finished_afterwards(admin, workspace):
    task = admin.finished_task(workspace, f"{NAME} {mark('brief')}")
    with _snapshot():
        assert Task.objects.get().brief == task.brief

        caveat = in_background(lambda: call("eraseTask", taskId=task.id)["caveat"]).result(15)

    assert "in the background" in caveat
    assert_gone()


def test_a_file_that_is_too_large_to_rewrite_in_use_is_cleared_at_the_next_start(
    admin, workspace, monkeypatch
):
    monkeypatch.setattr(storage, "SMALL_BYTES", 0)
    monkeypatch.setattr(storage, "LARGE_BYTES", 0)
    call("eraseTask", taskId=admin.finished_task(workspace, f"{NAME} {mark('brief')}").id)
    clear_now()
    assert (in_tables(), Cleanup.objects.exists()) == (set(), connection.vendor == "sqlite")

    storage.clear_before_serving()

    assert_gone()


def test_an_upgrade_finishes_what_an_earlier_version_erased(admin, workspace):
    task = admin.finished_task(workspace, NAME)
    kept = Sample.objects.create(workspace=workspace, text="Another.")
    erase(admin, task)
    assert_gone()
    Sample.objects.create(workspace=workspace, task=task, text=mark("late"))

    import_module("integrations.migrations.0004_finish_earlier_erasures").finish(apps, None)

    assert_gone()
    assert Sample.objects.get() == kept


@pytest.mark.slow
def test_search_survives_more_cleanups_than_an_sqlite_index_can_have_levels(admin, workspace):
    chance = random.Random(0)
    brief = "".join(chr(chance.randrange(0x3041, 0x3090)) for _ in range(20_000))
    (task,) = teams.queue(admin, workspace, [brief])

    for _ in range(1100 if connection.vendor == "sqlite" else 2):
        TASK_WORDS.drop_deleted()

    with connection.cursor() as cursor:
        query, parameter = TASK_WORDS.candidates(brief[-8:])
        cursor.execute(query, [parameter])
        assert cursor.fetchall() == [(task.id,)]
