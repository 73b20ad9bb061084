"""Pages that show every state of a task."""

import re
import threading

from tests.browser.filling.hostile import HOSTILE, TAG
from tests.model_server import Error, Reply


def fill(admin, model_server):
    model_server.default = Reply(HOSTILE, reasoning=HOSTILE)
    docs = admin.create_workspace(f"Docs {TAG}", HOSTILE)

    def task(*replies, shows="handed in"):
        model_server.script(*replies)
        task_id = admin.submit(
            "/tasks/new/", workspace=docs, brief=HOSTILE, criteria=TAG, follow=True
        ).url.path[-12:-1]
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
        re.search(
            r"/join/[\w-]+/",
            admin.submit("/settings/people/", username="rosa", role="viewer", follow=True).text,
        )[0],
        "/login/",
    ]
