"""One act does one thing, once, and grants no more than was ticked."""

import re

import pytest
from django.test import Client

from foundation.accounts.models import AuditLine, User
from foundation.llm.models import ChatModel, decrypt_key
from integrations.destinations.models import Channel, Webhook
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from tests.forms import Form
from tests.integrations.automations import helpers
from tests.integrations.destinations.receivers import add_webhook
from tests.supervision.requests import requester
from tests.team import Person, fresh, text_of
from tests.workspaces.members.test_accounts import NEW, link_in

SECRET = re.compile(r"(?:arq_|whsec_|/hooks/|/shared/|/join/)[\w+/=-]{40,}")


def test_reloading_a_page_with_a_new_secret_changes_nothing(admin, reviewer, workspace, model):
    webhook, _ = add_webhook(admin, model.url)
    request = requester.ask(admin)
    forms = {
        "/integrations/webhooks/": {"name": "Shop", "url": model.url, "events": "task.approved"},
        f"/integrations/webhooks/{webhook.id}/act/": {"secret": ""},
        f"{helpers.TRIGGERS}{helpers.trigger(admin).id}/change/": {"do": "open"},
        f"/requests/{request.id}/share/": {},
        "/settings/people/": {"username": "rosa", "role": "viewer"},
        f"/settings/people/{reviewer.user.id}/link/": {},
        f"/workspaces/{workspace.id}/connect/": {"name": "Worker"},
        "/settings/supervisor/": {"name": "Boss"},
        "/integrations/api/": {"name": "CI"},
    }
    for path, fields in forms.items():
        address = admin.client.post(path, fields)["Location"]
        acts = AuditLine.objects.count()
        poll = admin.get(address, **{"HX-Request": "true", "X-Live-Cursor": "stale"})

        shown, reloaded = admin.read(address), admin.read(address)

        assert [bool(SECRET.search(text)) for text in (poll.text, shown, reloaded)] == [False, True, False]
        assert "Reloading has not changed it" in reloaded
        assert AuditLine.objects.count() == acts


def test_unticking_the_last_workspace_leaves_a_person_with_none(admin, workspace):
    task, rosa = admin.finished_task(workspace), Person("rosa", "admin", workspace)

    Form.on(admin, f"/settings/people/{rosa.user.id}/", "role").save(workspaces=[])

    assert "rosa Admin · no workspace" in admin.read("/settings/people/")
    assert rosa.get(f"/tasks/{task.id}/").status_code == 404
    pages = "/ /control/ /review/ /review/list/ /review/limits/ /tasks/ /tasks/new/ /search/?q=greeting"
    pages += " /requests/ /requests/new/ /plans/ /schedules/ /schedules/new/ /insights/ /imports/"
    for path in pages.split():
        assert (page := rosa.get(path)).status_code in (200, 403), path
        assert not re.search("Docs|Write a greeting", page.text), path
    rosa.post("/requests/new/", text="Write the docs.")
    requester.settle()
    assert workspace.tasks.count() == 1


def test_an_invitation_gives_every_workspace_only_when_that_is_ticked(admin, workspace):
    def invite(name, **ticks):
        return text_of(Form.on(admin, "/settings/people/", "username").send(username=name, **ticks))

    assert "They will see no workspace" in invite("nobody")
    assert "not both" in invite("both", sees_all_workspaces="on", workspaces=workspace.id)
    invite("all", sees_all_workspaces="on")

    seeing_all = dict(User.objects.values_list("username", "sees_all_workspaces"))
    assert seeing_all == {"ada": True, "nobody": False, "all": True}


@pytest.mark.parametrize(("path", "kind"), [("webhooks", Webhook), ("notices", Channel)])
def test_a_new_outlet_covers_every_workspace_only_if_its_form_says_so(admin, workspace, model, path, kind):
    form = Form.on(admin, f"/integrations/{path}/", "url")
    url = model.url if kind is Webhook else model.url.replace("http", "json")

    assert "Tick a workspace" in text_of(form.send(name="None", url=url, reach="ticked"))
    form.save(name="One", url=url, workspaces=workspace.id)
    form.save(name="All", url=url, reach="all")

    assert {each.name: each.workspaces.count() for each in kind.objects.all()} == {"One": 1, "All": 0}


def test_unticking_a_webhooks_last_workspace_does_not_send_it_everything(admin, workspace, model):
    webhook, _ = add_webhook(admin, model.url, workspaces=workspace.id)
    form = Form.on(admin, webhook.get_absolute_url(), "url")

    assert "To send nothing, pause it" in text_of(form.send(workspaces=[]))
    assert Webhook.objects.get().workspaces.count() == 1
    assert admin.post(webhook.get_absolute_url(), name="Shop", events="task.approved").status_code == 422
    assert "untick these" in text_of(form.send(reach="all"))
    form.save(workspaces=[], reach="all")
    assert Webhook.objects.get().workspaces.count() == 0


def test_reactivating_a_person_revives_neither_their_logins_nor_their_links(admin, reviewer):
    page = f"/settings/people/{reviewer.user.id}/"
    link = link_in(admin.submit(f"{page}link/", follow=True))

    Form.on(admin, page, "role").save(is_active=[])
    Form.on(admin, page, "role").save(is_active="on")

    assert reviewer.get("/").request["PATH_INFO"] == "/login/"
    assert Client().post(link, NEW).status_code == 404
    assert admin.get("/").request["PATH_INFO"] == "/"


@pytest.mark.parametrize("use", ["model", "fallback_model"])
def test_an_archived_workspace_keeps_its_model(use, admin, workspace, model):
    admin.submit("/settings/models/", preset="other", name="private", base_url=model.url)
    private = ChatModel.objects.get(name="private")
    admin.configure(workspace, **{use: private.id})
    admin.submit(f"/workspaces/{workspace.id}/archive/")

    assert "first in: Docs (archived)" in text_of(admin.post(f"/settings/models/{private.id}/remove/"))
    assert getattr(fresh(workspace), use) == private

    admin.configure(workspace)
    admin.submit(f"/settings/models/{private.id}/remove/")


def test_a_key_is_neither_erased_nor_sent_on_when_the_host_changes(admin, model):
    admin.submit("/settings/models/", preset="other", name="own", base_url=model.url, api_key="sk-first")
    own = ChatModel.objects.get(name="own")
    form = Form.on(admin, f"/settings/models/{own.id}/", "base_url")
    moved = model.url.replace("127.0.0.1", "localhost")

    assert "not sent to another host" in text_of(form.send(base_url=moved))
    assert (decrypt_key(fresh(own).encrypted_key), own.base_url) == ("sk-first", model.url)

    form.save(base_url=moved, drops_key="on")
    assert (fresh(own).encrypted_key, own.base_url) == ("", moved)


def test_resume_all_from_a_stale_tab_leaves_what_was_paused_on_purpose(admin, workspace):
    admin.submit(f"/workspaces/{workspace.id}/pause/")
    other = admin.create_workspace("Other")
    admin.submit("/control/pause/")

    for _ in range(2):
        assert "stay paused: 1." in text_of(admin.submit("/control/pause/", resume="", follow=True))

    assert (fresh(workspace).is_paused, fresh(other).is_paused) == (True, False)
    admin.submit(f"/workspaces/{other.id}/pause/")
    assert "Resume all" not in admin.read("/control/")


def test_a_cleared_queue_names_its_filter_and_promises_only_that_workspace(admin, workspace):
    other = admin.create_workspace("Other")
    admin.finished_task(other)
    admin.add_task(other)

    page = admin.read(f"/review/?workspace={workspace.id}")

    assert "Nothing to review in Docs" in page
    assert "queued or running" not in page
    assert "Review every workspace: 1 waiting elsewhere" in page
    assert "Only Other." in admin.read(f"/review/?workspace={other.id}")


def test_a_saved_plan_that_was_replaced_is_not_run_from_its_old_page(admin, model):
    admin.create_workspace("Writing")

    def save(*titles):
        steps = [requester.step(number, title) for number, title in enumerate(titles, 1)]
        admin.submit(
            f"/requests/{requester.start(admin, model, requester.plan(*steps)).id}/save/", name="Launch"
        )

    save("Draft", "Cut")
    stale = Form.on(admin, SavedPlan.objects.get().get_absolute_url(), "shown")
    save("Draft", "Publish")

    refusal = stale.send()

    assert ("Its steps or inputs changed" in text_of(refusal), Request.objects.count()) == (True, 2)
    Form(admin, refusal, "shown").save()
    assert Request.objects.count() == 3
