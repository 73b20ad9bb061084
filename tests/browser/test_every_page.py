"""Every page, filled with hostile text, is harmless, accessible and no wider than a phone."""

import re
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from agentrq.urls import urlpatterns
from tests.mcp.agents import Wire
from tests.model_server import Error, Reply
from tests.product import Visitor
from tests.requests.asking import plan, purpose_of, step
from tests.services import eventually

pytestmark = pytest.mark.standalone

AXE = Axe()
TAG = "<img src=x onerror=alert(1)><script>alert(1)</script>"
# Port 9 on this machine stands in for somebody else's server.
HOSTILE = f"""# A heading {TAG}

![pixel](http://127.0.0.1:9/pixel.png) [link](javascript:alert(1)) <img src="http://127.0.0.1:9/raw.png">
</textarea></template><div hx-get="/logout/" hx-trigger="load">{"W" * 150}</div>

```python
def f(x): return "text" + 1  # comment {TAG}
```

| A | B |
|---|---|
| 1 | 2 |
"""
NOT_PAGES = set(
    "healthz logout undo discard pause_all pause archive pin retire undo_change stop retry prioritise "
    "event_text output_text check_model default_model remove_model password_link attachment "
    "choose_runner disallow revoke answer_permission decide assign move ask_for_tools duties task_budget "
    "spot_check request_text answer_text request_file choose_worker cancel_request accept_answer share "
    "answer_offer "
    "send_answer_back approve_plan replan use_similar remove_step reorder_step skip_step retry_piece "
    "reassign_piece skip_piece revise_piece delete_plan brief_lesson keep_specialist".split()
)


def fill(admin, model_server):
    """Returns the paths of pages that show every state of a task."""
    model_server.default = Reply(HOSTILE, reasoning=HOSTILE)
    docs = admin.create_workspace(f"Docs {TAG}", HOSTILE)

    def task(*replies, shows="handed in"):
        model_server.script(*replies)
        task_id = admin.submit("/tasks/new/", workspace=docs, brief=HOSTILE, criteria=TAG).url.path[-12:-1]
        admin.wait_for(f"/tasks/{task_id}/", shows)
        return task_id

    failed = task(Error(400, TAG), shows="Retry")
    asking = task(
        Reply(tool_calls=[(TAG, TAG)]),
        Reply(tool_calls=[("ask_question", {"question": HOSTILE})]),
        shows="asked",
    )
    huge = task(Reply(HOSTILE + "word " * 1_000_000, piece_size=50_000))
    revised, edited, escalated = task("First."), task(), task()
    running = task(Reply(HOSTILE, hold=threading.Event()), shows="Writing")
    admin.submit(
        f"/workspaces/{docs}/settings/",
        name=f"Docs {TAG}",
        shape_kind="text",
        runs_at_once=2,
        recall_tokens=4000,
        keeps_examples="on",
    )
    admin.judge(revised, "revise", note=HOSTILE)
    admin.wait_for(f"/tasks/{revised}/", "handed in version 2")
    admin.judge(escalated, "escalate", note=HOSTILE)
    admin.judge(edited, "edit", edited_text=HOSTILE * 2, note=TAG)
    tags = admin.create_workspace("Tags", shape_kind="choice", choices=f"{TAG}\nplain")
    tagged = admin.add_task(tags, "Tag this.")
    admin.output_id(tagged)

    def link(path, pattern):
        return re.search(pattern, admin.read(path))[0]

    tabs = ["", "mission/", "memory/", "memory/?kind=example", "scorecard/", "settings/"]
    tabs += ["memory/offers/", "memory/export/", "memory/import/"]
    tabs += ["import-examples/"]
    return [
        *(
            "/",
            "/control/",
            f"/control/?open={docs}",
            "/welcome/",
            "/account/",
            "/tasks/new/",
            "/workspaces/new/",
        ),
        *(f"/workspaces/{docs}/{tab}" for tab in tabs),
        *(f"/tasks/{each}/" for each in (failed, asking, huge, revised, edited, running)),
        *(f"/review/{each}/" for each in (huge, f"{revised}/?do=edit#", escalated, tagged)),
        *(
            "/review/?workspace=none",
            f"/tasks/{revised}/prompts/2/",
            "/settings/models/",
            "/settings/people/",
        ),
        link(f"/workspaces/{docs}/memory/", r"/memory/\w{11}/"),
        link("/settings/models/", r"/settings/models/\w{11}/"),
        link("/settings/people/", r"/settings/people/\w{11}/"),
        re.search(r"/join/[\w-]+/", admin.submit("/settings/people/", username="rosa", role="viewer").text)[
            0
        ],
        "/login/",
    ]


def fill_from_outside(admin):
    """Returns the paths of pages that show everything that an outside agent can send."""
    outside = admin.create_workspace("Outside", runner="external", runs_at_once="")
    secret = re.search(r"arq_[\w-]+", admin.submit(f"/workspaces/{outside}/connect/", name=TAG).text)[0]
    admin.submit("/settings/supervisor/", name=TAG)
    agent = Wire(f"{admin.http.base_url}/mcp/{outside}?token={secret}")
    files = [{"filename": f"{'W' * 90}<img src=x onerror=alert(1)>.html", "data": "PHNjcmlwdD4="}]
    for assignee in ("agent", "agent", "human"):
        agent.text("createTask", title=TAG, body=HOSTILE, assignee=assignee, attachments=files)
    done, busy = agent.start_next(), agent.start_next()
    agent.text("submitOutput", taskId=done, text=HOSTILE, attachments=files)
    agent.text("reply", chatId=busy, text=HOSTILE)
    agent.text("reportProgress", taskId=busy, text=HOSTILE)
    agent.text("suggestLesson", text=HOSTILE)
    agent.ask_permission(tool_name=TAG, input_preview=HOSTILE)
    field = {"title": TAG, "description": TAG}
    fields = {
        "a": field,
        "b": field | {"enum": [TAG]},
        "c": field | {"type": "array", "items": {"enum": [TAG]}},
    }
    agent.text("elicit", taskId=busy, message=HOSTILE, requestedSchema={"properties": fields}, waitSeconds=0)
    form = re.search(r"/forms/\w{11}/", admin.read("/"))[0]
    return [
        f"/workspaces/{outside}/connect/",
        "/settings/supervisor/",
        f"/tasks/{busy}/",
        f"/review/{done}/?do=move",
        form,
    ]


def fill_requests(admin, model_server):
    """Returns the paths of the pages of requests and of the supervisor."""
    name = f"Plans {TAG}"
    judged = admin.create_workspace(name, HOSTILE, review_policy="supervisor_first", runs_at_once=4)
    texts = dict.fromkeys(["goal", "context", "rationale"], HOSTILE) | {"acceptance_criteria": [TAG]}
    written = plan(
        step(1, TAG, name, for_each=[TAG, "W" * 150], **texts),
        step(2, "W" * 150, "(none fits)", specialist_role=TAG, **texts),
        step(3, TAG, name, after=[1, 2], **texts),
    )
    model_server.default = lambda body: written if purpose_of(body) == "planning" else HOSTILE

    def request(planning, shows):
        path = admin.submit("/requests/new/", text=HOSTILE, planning=planning).url.path
        admin.wait_for(path, shows)
        return path

    admin.submit("/settings/routing/", percent=100)
    unrouted = request("never", "Who should do this?")
    proposed, running = request("always", "Approve the plan"), request("always", "Approve the plan")
    admin.submit(f"{running}approve/")
    tasks = eventually(
        lambda: len(ids := {*re.findall(r"/review/(\w{11})/", admin.read(running))}) == 3 and [*ids]
    )
    admin.judge(tasks[0], "approve")
    admin.judge(tasks[1], "reject", note=HOSTILE, brief_at_fault="on")
    admin.wait_for("/settings/briefs/", "A heading")
    shared = re.search(r"/shared/[\w-]+/", admin.submit(f"{running}share/").text)[0]
    tabs = ("routing", "briefs", "judging", "specialists", "budgets")
    return [
        *(
            unrouted,
            proposed,
            running,
            shared,
            f"{running}save/",
            f"{running}budget/",
            f"{running}steps/new/",
        ),
        *("/requests/", "/requests/new/", "/plans/", f"/workspaces/{judged}/budget/"),
        *(f"/settings/{tab}/" for tab in tabs),
        re.search(r'(/steps/\w{11}/)"', admin.read(proposed))[1],
        admin.submit(f"{running}save/", name=TAG, texts=f"{TAG.replace('=', ' ')} = heading").url.path,
    ]


def inspect(page, path):
    problems = []
    response = page.goto(path)
    assert response.status == 200, path
    if len(response.body()) > 1_500_000:
        problems.append(f"{path} has {len(response.body())} bytes")
    if page.locator(
        "main img, main script, main [onerror], a[href^=javascript], [hx-get='/logout/']"
    ).count():
        problems.append(f"{path} has an element that came from text")
    page.evaluate("document.querySelectorAll('main details:not([hx-get])').forEach(d => d.open = true)")
    page.evaluate(AXE.axe_script)
    # Only colours differ between the themes.
    for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=theme)
        run = "options => axe.run(options).then(results => results.violations)"
        for violation in page.evaluate(run, options | {"resultTypes": ["violations"]}):
            problems.append(f"{path} ({theme}): {violation['id']} at {violation['nodes'][0]['html'][:200]}")
    page.set_viewport_size({"width": 360, "height": 700})
    if page.evaluate("document.documentElement.scrollWidth") > 360:
        problems.append(f"{path} is wider than a phone")
    page.set_viewport_size({"width": 1280, "height": 800})
    return problems


def test_every_page_is_harmless_and_accessible(installation, open_page, model_server):
    installation.start()
    setup = installation.setup_link.removeprefix(installation.url)
    installation.admin = Visitor(installation.url)
    installation.admin.http.cookies["sessionid"] = "none"
    problems = inspect(open_page(), setup)
    admin = installation.first_admin()
    paths = fill(admin, model_server) + fill_from_outside(admin) + fill_requests(admin, model_server)
    page = open_page()
    page.on("dialog", lambda dialog: (problems.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(installation.url) or problems.append(sent.url))

    for path in paths:
        problems += inspect(page, path)

    assert not problems, "\n".join(problems)
    visited = {resolve(path.partition("?")[0]).url_name for path in [setup, *paths]}
    assert visited == {pattern.name for pattern in urlpatterns} - NOT_PAGES
