"""Two people edit one thing, and neither undoes the other unseen."""

import json
from types import SimpleNamespace

import pytest

from foundation.llm.models import ChatModel
from integrations.destinations.models import Channel, Webhook
from tests.forms import Form
from tests.integrations.automations import helpers
from tests.supervision.requests import requester
from tests.team import Person, at_once, fresh, text_of
from workspaces.tools.models import ToolServer


def settings(world):
    return f"/workspaces/{world.workspace.id}/settings/", {"recall_tokens": "900"}, {"review_limit": "7"}


def step(world):
    world.admin.create_workspace("Writing")
    request = requester.propose(
        world.admin, world.model, requester.plan(requester.step(1, "Draft"), requester.step(2, "Cut"))
    )
    return (
        f"/steps/{requester.step_of(request, 'Draft').id}/",
        {"goal": "Be brief."},
        {"context": "For Rosa."},
    )


def server_model(world):
    world.admin.submit("/settings/models/", preset="other", name="one", base_url=world.model.url)
    path = f"/settings/models/{ChatModel.objects.get(name='one').id}/"
    return path, {"name": "two"}, {"base_url": f"{world.model.url}/other"}


def duties(world):
    model_id = ChatModel.objects.get().id
    return "/settings/models/", {"routing": model_id}, {"judging": model_id}


def schedule(world):
    made = helpers.schedule(world.admin, world.workspace)
    return f"/schedules/{made.id}/edit/", {"text": "Write less."}, {"cron": "0 7 * * *"}


def timing(world):
    path, text, cron = schedule(world)
    return path, cron, text


def trigger(world):
    path = f"{helpers.TRIGGERS}{helpers.trigger(world.admin).id}/edit/"
    return path, {"watched": world.workspace.id}, {"description": "A bug."}


def subscription(world):
    made = helpers.subscribe(world.admin, helpers.trigger(world.admin), world.workspace)
    return made.get_absolute_url(), {"is_for_person": "on"}, {"text": "Fix it well."}


def webhook(world):
    world.admin.submit("/integrations/webhooks/", name="Shop", url=world.model.url, events="task.approved")
    return Webhook.objects.get().get_absolute_url(), {"events": "request.cancelled"}, {"name": "Store"}


def channel(world):
    address = world.model.url.replace("http", "json", 1)
    world.admin.submit("/integrations/notices/", name="Chat", url=address, minutes_between=5)
    return Channel.objects.get().get_absolute_url(), {"minutes_between": "9"}, {"name": "Talk"}


def person(world):
    path = f"/settings/people/{Person('rosa', 'reviewer', world.workspace).user.id}/"
    other = world.admin.create_workspace("Payroll")
    return path, {"role": "viewer"}, {"workspaces": other.id}


def budget(world):
    return f"/workspaces/{world.workspace.id}/budget/", {"token_limit": "5000"}, {"dollar_limit": "2.50"}


def tool_server(world):
    path = f"/workspaces/{world.workspace.id}/tools/servers/new/"
    world.admin.submit(path, name="desk", command="desk", timeout_seconds=60)
    return f"/tool-servers/{ToolServer.objects.get().id}/", {"timeout_seconds": "5"}, {"command": "desk -v"}


def autopilot(world):
    return "/insights/autopilot/", {"most_a_week": "9"}, {"hours_between": "3"}


def specialists(world):
    return "/settings/specialists/", {"tool_names": "run_python"}, {"are_allowed": []}


THINGS = [
    *(settings, step, server_model, duties, schedule, timing, trigger, subscription),
    *(webhook, channel, person, budget, tool_server, autopilot, specialists),
]


@pytest.fixture
def colleague(admin):
    return Person("bo", "admin")


@pytest.mark.parametrize("thing", THINGS)
def test_a_stale_save_is_refused_and_the_next_keeps_both_changes(thing, admin, colleague, workspace, model):
    path, theirs, mine = thing(SimpleNamespace(admin=admin, workspace=workspace, model=model))
    [field] = theirs
    stale = Form.on(admin, path, field)
    Form.on(colleague, path, field).save(**theirs)
    saved_by_them = Form.on(colleague, path, field).values

    refusal = stale.send(**mine)

    assert (refusal.status_code, text_of(refusal).count("” is now ")) == (422, 1)
    assert Form.on(colleague, path, field).values["shown"] == saved_by_them["shown"]
    Form(admin, refusal, field).save()
    values = Form.on(admin, path, field).values
    for name, value in (theirs | mine).items():
        assert values[name] == ([value] if value else [])


def test_where_both_changed_one_field_the_refusal_quotes_theirs_and_keeps_mine(admin, colleague, workspace):
    path = f"/workspaces/{workspace.id}/settings/"
    stale = Form.on(admin, path, "name")
    Form.on(colleague, path, "name").save(name="Manuals")

    invalid = stale.send(name="Guides", recall_tokens="many")
    refusal = Form(admin, invalid, "name").send(recall_tokens=4000)

    assert "“Name” is now “Manuals”" in text_of(refusal)
    assert fresh(workspace).name == "Manuals"
    Form(admin, refusal, "name").save()
    assert fresh(workspace).name == "Guides"


def test_sending_a_form_twice_or_after_unrelated_work_is_not_stale(admin, workspace):
    form = Form.on(admin, f"/workspaces/{workspace.id}/settings/", "name")
    admin.finished_task(workspace)
    admin.submit(f"/workspaces/{workspace.id}/pause/")

    form.save(review_limit=3)
    form.save(review_limit=3)

    assert (fresh(workspace).review_limit, workspace.is_paused) == (3, True)


def test_a_changed_secret_is_named_but_not_shown(admin, colleague, workspace, model):
    path, _, mine = webhook(SimpleNamespace(admin=admin, workspace=workspace, model=model))
    stale = Form.on(admin, path, "url")
    Form.on(colleague, path, "url").save(url=f"{model.url}/hush")

    refusal = stale.send(**mine)

    assert "“Address” has a new secret value" in text_of(refusal)
    assert "hush" not in refusal.text
    assert Form(admin, refusal, "url").values["url"] == [""]


@pytest.mark.parametrize(
    ("path", "field"), [("/settings/routing/", "percent"), ("/review/limits/", "amount")]
)
def test_a_form_sent_in_place_is_given_the_version_that_it_was_told_of(
    path, field, admin, colleague, workspace
):
    stale = Form.on(admin, path, field)
    unit = {"unit": "minutes"}
    Form.on(colleague, path, field).save(**{field: 70}, **unit)

    def send(**changes):
        return admin.client.post(path, stale.values | unit | changes, headers={"HX-Request": "true"})

    refusal = send(**{field: 80})

    assert "is now “70”" in refusal.text
    newer = json.loads(refusal["HX-Trigger"])["newer-version"]
    assert send(**{field: 80}, shown=newer["version"]).status_code == 302


@pytest.mark.parametrize("thing", [settings, server_model, duties, webhook, person, budget, specialists])
@pytest.mark.postgres
def test_of_two_saves_at_once_one_is_refused(thing, admin, colleague, workspace, model):
    path, theirs, mine = thing(SimpleNamespace(admin=admin, workspace=workspace, model=model))
    one, other = (Form.on(each, path, *theirs) for each in (admin, colleague))

    answers = at_once(
        lambda: admin.client.post(one.path, one.values | mine),
        lambda: colleague.client.post(other.path, other.values | theirs),
    )

    assert sorted(answer.status_code for answer in answers) == [302, 422]


def test_a_stale_threshold_for_sampled_review_is_refused(admin, colleague, workspace):
    admin.judge(admin.finished_task(workspace), "approve")
    path = f"/workspaces/{workspace.id}/scorecard/"
    stale = Form.on(admin, path, "threshold")
    Form.on(colleague, path, "threshold").save(threshold=95)

    assert "its threshold is 95%" in text_of(stale.send(threshold=60))
    assert Form.on(admin, path, "threshold").values["threshold"] == ["95"]


def test_a_stale_form_does_not_widen_a_webhook_that_was_narrowed(admin, colleague, workspace, model):
    path, _, mine = webhook(SimpleNamespace(admin=admin, model=model))
    stale = Form.on(admin, path, "url")
    Form.on(colleague, path, "url").save(workspaces=workspace.id)

    Form(admin, stale.send(**mine), "url").save()

    assert (Webhook.objects.get().name, Webhook.objects.get().workspaces.get()) == ("Store", workspace)
