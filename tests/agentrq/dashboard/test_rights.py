"""Walks every route, so that a new one fails here until somebody says who may use it.

The routes behind "api" are walked by tests/agentrq/api/test_rights.py.
"""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.models import AuditLine
from foundation.llm.models import ChatModel
from integrations.destinations.models import Channel
from integrations.imports.services import upload as upload_import
from reviews.models import Batch
from supervision.plans.models import BriefLesson, Piece, SavedPlan
from tasks.files.services import File, attach
from tasks.reference.services import add_reference
from tests.integrations.automations import helpers
from tests.integrations.destinations import receivers
from tests.reviews.replay import replays
from tests.routes import every_route
from tests.supervision.proposals.teams import draft
from tests.supervision.requests.requester import plan, start, step
from tests.team import WORKSPACE_FORM, Person, text_of
from workspaces.tokens.services import create_token

PUBLIC = {"api", "healthz", "setup", "join", "login", "logout", "shared", "hook"}
# The least role that may post to each route. None: there is nothing to post, and a viewer may read it.
ROUTES = {
    None: "home next_review control_room inbox scorecard prompt event_text output_text attachment picture "
    "file_preview reference_file tools "
    "retirement_offers export_memory offer_count usual_notes memory_changes replays replay replay_task "
    "schedules preview_schedule schedule errand_file "
    "insights insights_csv insights_tasks worker_insights insights_reason insights_spend thread_cost "
    "search task_list export_tasks "
    "status requests saved_plans task_budget spot_check",
    # For every role, but only with access to every workspace.
    "unlimited": "supervisor_insights insights_requests insights_guesses insights_briefs",
    # A person who is limited to some workspaces sees only their own requests.
    "own": "request request_text answer_text request_file card",
    "viewer": "account diff attached_diff",
    "reviewer": "review undo discard memory memory_item pin retire undo_change new_task task "
    "keep_answer answer_offer import_memory settle_conflict review_list skip_review take_review reservation "
    "import_examples new_import new_schedule accept_check drop_check split_lesson comments "
    "stop retry retry_failed prioritise assign move ask_for_tools decide answer_permission elicitation "
    "continue_task new_request saved_plan post_review leave_review push_change update_change",
    "requester": "continue_request "
    "choose_worker cancel_request accept_answer send_answer_back share approve_plan replan "
    "keep_plan mark_step "
    "use_similar new_step edit_step remove_step reorder_step skip_step retry_piece reassign_piece skip_piece "
    "give_to_supervisor give_to_worker "
    "answer_question none_fits revise_piece save_plan request_budget edit_card confirm_card dismiss_card",
    "admin": "pause_all mission workspace_settings pause archive connect choose_runner disallow revoke "
    "workspace_budget delete_plan masking erase_task wait_limits sampled_review new_replay "
    "edit_schedule pause_schedule run_schedule delete_schedule launch "
    "cancel_replay adopt_variant reference delete_reference code fetch_repository disconnect_repository "
    "choose_tool_mode attach_server change_server list_server_tools remove_server",
    # Nobody else finds them, but for an admin of the whole account.
    "author": "import cancel_import undo_batch erase_request comment",
    "account": "api_tokens "
    "welcome new_workspace models model check_model default_model remove_model people person "
    "audit_log webhooks webhook act_on_webhook delivery channels channel act_on_channel "
    "triggers new_trigger trigger edit_trigger change_trigger subscribe subscription payload_text "
    "proposals look draft_change proposal edit_proposal decide_proposal timeline autopilot "
    "password_link supervisor budgets duties judging routing briefs brief_lesson specialists keep_specialist",
}
ROLE_OF = {name: role for role, names in ROUTES.items() for name in names.split()}
PATTERNS = {pattern.name: str(pattern.pattern) for pattern in every_route() if pattern.name not in PUBLIC}

pytestmark = pytest.mark.usefixtures("opening_every_page")


@pytest.fixture
def ids(workspace, admin, model):
    written = plan(step(1, "Secret step", "Docs"))
    upload = SimpleUploadedFile("Secret.txt", b"Secret")
    request = start(admin, model, written, text="Secret request.", attachments=upload)
    admin.submit(f"/requests/{request.id}/save/", name="Secret plan")
    admin.submit("/settings/briefs/", lesson="Secret lesson.")
    judged = admin.finished_task(workspace, "Secret brief.")
    admin.judge(judged, "reject", note="Secret note.")
    item = workspace.memory.get()
    task = admin.finished_task(workspace, "Secret brief.")
    change = task.changes.create(branch="secret", diff="diff --git a/Secret b/Secret\n")
    task.outputs.update(change=change)
    admin.submit(f"/outputs/{task.output_id}/comments/", quote=task.output.text, text="Secret comment.")
    replayed = admin.finished_task(workspace, "Secret replayed.")
    admin.submit("/review/list/", output_id=replayed.output_id, kind="approve")
    replay = replays.start(admin, workspace, without_memory="on")
    create_token("Secret agent", workspace, by=COMMAND_LINE)
    token, asked = workspace.tokens.get(), {"request_id": "1", "tool_name": "Secret tool"}
    attach(task.events.first(), [File("Secret.svg", b'<svg xmlns="http://www.w3.org/2000/svg">Secret</svg>')])
    kept = SimpleUploadedFile("Secret.txt", b"Secret")
    scheduled = helpers.schedule(admin, workspace, "Secret schedule.", attachments=kept)
    trigger = helpers.trigger(admin, "secret")
    return {
        "import_id": upload_import("Secret.csv", b"title\nSecret", workspace, "", by=COMMAND_LINE).id,
        "schedule_id": scheduled.id,
        "errand_file_id": scheduled.files.get().id,
        "launch_id": scheduled.launches.create(state="failed").id,
        "trigger_id": trigger.id,
        "subscription_id": helpers.subscribe(admin, trigger, text="Secret subscription.").id,
        "firing_id": trigger.firings.create(payload="Secret payload.").id,
        "request_id": request.id,
        "card_id": request.cards.create(kind="teach", data={"lesson": "Secret"}, workspace=workspace).id,
        "step_id": request.steps.get().id,
        "piece_id": Piece.objects.get().id,
        "file_id": request.files.get().id,
        "plan_id": SavedPlan.objects.get().id,
        "lesson_id": BriefLesson.objects.get().id,
        "replay_id": replay.id,
        "webhook_id": (webhook := receivers.add_webhook(admin, "http://127.0.0.1:9/")[0]).id,
        "delivery_id": webhook.deliveries.create(body="{}").id,
        "channel_id": Channel.objects.create(name="Secret channel").id,
        "batch_id": Batch.objects.get().id,
        "replayed_id": replayed.id,
        "proposal_id": draft(admin, "adopt", workspace, about="Secret work").id,
        "token_id": token.id,
        "tool_id": workspace.allowed_tools.create(name="Secret tool").id,
        "reference_id": add_reference(workspace, [File("Secret.txt", b"Secret")], by=COMMAND_LINE)[0].id,
        "server_id": workspace.tool_servers.create(name="secret", origin="http://a", timeout_seconds=1).id,
        "attachment_id": task.attachments.get().id,
        "permission_id": workspace.permissions.create(token=token, task=task, **asked).id,
        "elicitation_id": task.runs.get().elicitations.create(message="Secret form.").id,
        "workspace_id": workspace.id,
        "task_id": task.id,
        "thread_id": task.id,
        "output_id": task.output_id,
        "comment_id": task.output.comments.get().id,
        "verdict_id": judged.verdicts.get().id,
        "item_id": item.id,
        "change_id": item.changes.get().id,
        "model_id": ChatModel.objects.get().id,
        "user_id": admin.user.id,
    }


def path_to(name, ids):
    values = ids | {"seq": 2 if name == "prompt" else 1}
    values["task_id"] = ids["replayed_id" if name == "replay_task" else "task_id"]
    path = re.sub(r"<\w+:(\w+)>", lambda match: str(values[match[1]]), PATTERNS[name])
    return f"/{path}{'?figure=received' if name == 'insights_tasks' else ''}"


def any_form(ids):
    texts = dict.fromkeys(
        ["name", "mission", "reason", "lesson", "brief", "message", "username", "note"], "text"
    )
    return WORKSPACE_FORM | texts | {"kind": "approve", "workspace": ids["workspace_id"], **ids}


def test_every_route_is_classified():
    # As lists, so that a route cannot hide behind another's name, or have two classes.
    classified = [*PUBLIC, *" ".join(ROUTES.values()).split()]

    assert sorted(str(pattern.name) for pattern in every_route()) == sorted(classified)


def test_a_visitor_is_sent_to_log_in_even_with_a_workers_token(ids, workspace):
    token = create_token("bot", workspace, by=COMMAND_LINE)
    worker = Client(headers={"Authorization": f"Bearer {token}"}, query_params={"token": token})
    changes = AuditLine.objects.count()

    for send in (method for visitor in (Client(), worker) for method in (visitor.get, visitor.post)):
        for name in PATTERNS:
            assert send(path_to(name, ids))["Location"].startswith("/login/"), name
        for pattern in (each for each in every_route() if each.name in PUBLIC - {"api"}):
            needs_secret = "secret" in pattern.pattern.converters
            response = send(reverse(pattern.name, args=[token] if needs_secret else []))
            assert not needs_secret or response.status_code in (404, 405), pattern.name
            assert not re.search("Secret|Docs", text_of(response)), pattern.name
    assert AuditLine.objects.count() == changes
    assert Client().get("/", headers={"HX-Request": "true"}).status_code == 401


@pytest.mark.parametrize(
    ("role", "beyond"),
    [
        ("viewer", {"reviewer", "admin", "account"}),
        ("reviewer", {"admin", "account"}),
        ("admin", {"account"}),
    ],
)
def test_nobody_can_do_more_than_their_role_allows(ids, workspace, role, beyond):
    person = Person("pat", role, workspace)
    changes = AuditLine.objects.count()

    for name in [name for name in PATTERNS if ROLE_OF[name] in beyond]:
        assert person.post(path_to(name, ids), **any_form(ids)).status_code == 403, name
    for name in [name for name in PATTERNS if ROLE_OF[name] is None]:
        assert person.get(path_to(name, ids)).status_code == 200, name
    for name in f"{ROUTES['account']} {ROUTES['unlimited']}".split():
        assert person.get(path_to(name, ids)).status_code in (403, 405), name

    assert AuditLine.objects.count() == changes


def test_a_viewer_reads_every_request_and_changes_none(ids, viewer):
    changes = AuditLine.objects.count()

    for name in ROUTES["own"].split():
        assert viewer.get(path_to(name, ids)).status_code == 200, name
    for name in ROUTES["requester"].split():
        assert viewer.post(path_to(name, ids), **any_form(ids)).status_code == 403, name
    for name in ROUTES["author"].split():
        assert viewer.post(path_to(name, ids), **any_form(ids)).status_code in (403, 404), name
    assert AuditLine.objects.count() == changes


@pytest.mark.parametrize("role", ["reviewer", "admin"])
def test_another_workspace_looks_like_one_that_does_not_exist(ids, admin, role, time_machine):
    # Some answers hold the time.
    time_machine.move_to(timezone.now(), tick=False)
    outsider = Person("otto", role, admin.create_workspace("Elsewhere", "Do other things."))
    unknown = dict.fromkeys(ids, "0" * 11) | {"change_id": 0, "tool_id": 0}
    changes = AuditLine.objects.count()

    def answer(response):
        """An export says when it was made, to the second."""
        return response.status_code, re.sub(r"T\d\d:\d\d:\d\d", "", text_of(response))

    # An admin may pause their own workspaces.
    for name in set(PATTERNS) - ({"pause_all"} if role == "admin" else set()):
        for send in (
            lambda path, ids: outsider.get(path),
            lambda path, ids: outsider.post(path, **any_form(ids)),
        ):
            theirs, nobodys = send(path_to(name, ids), ids), send(path_to(name, unknown), unknown)
            assert answer(theirs) == answer(nobodys), name
            assert not re.search("Secret|Docs", text_of(theirs)), name

    assert AuditLine.objects.count() == changes
    assert b'class="count"' not in outsider.get(f"/?workspace={ids['workspace_id']}").content


def test_a_form_without_its_token_is_refused(ids, admin):
    browser = Client(enforce_csrf_checks=True)
    browser.cookies = admin.client.cookies

    assert browser.post(path_to("review", ids), any_form(ids)).status_code == 403


def test_pages_carry_a_strict_content_security_policy(admin):
    policy = admin.get("/")["Content-Security-Policy"]

    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "target", ["//elsewhere.invalid/", "https://elsewhere.invalid/", "/\\elsewhere", "/a\nb"]
)
def test_a_form_cannot_send_somebody_to_another_site(workspace, admin, target):
    assert admin.client.post("/control/pause/", {"next": target})["Location"] == "/control/"
