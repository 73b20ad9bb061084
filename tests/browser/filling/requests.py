"""The pages of requests and of the supervisor."""

import re

from tests.browser.filling.hostile import HOSTILE, TAG
from tests.services import eventually
from tests.supervision.requests.requester import plan, purpose_of, step


def fill(admin, model_server):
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
        path = admin.submit("/requests/new/", text=HOSTILE, planning=planning, follow=True).url.path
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
    shared = re.search(r"/shared/[\w-]+/", admin.submit(f"{running}share/", follow=True).text)[0]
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
        admin.submit(
            f"{running}save/", name=TAG, texts=f"{TAG.replace('=', ' ')} = heading", follow=True
        ).url.path,
    ]
