"""Pages about what a worker has learned, and about trusting it."""

import re

from tests.browser.filling.hostile import HOSTILE, TAG
from tests.reviews.learning.notes import answer
from tests.team import prompt_of


def fill(admin, model_server):
    def reply(body):
        is_opposed = "note:\nNever use bullets." in prompt_of(body)
        return (
            answer("Never use bullets.", contradicts=1)
            if is_opposed
            else f"{HOSTILE} Write to ann@example.com."
        )

    model_server.default = reply
    learner = admin.create_workspace(f"Learner {TAG}", HOSTILE)
    home = f"/workspaces/{learner}/"
    admin.submit(f"{home}sampled-review/", do="threshold", threshold=50)
    tasks = [admin.add_task(learner, f"{HOSTILE} {number}") for number in range(8)]
    for task, note in zip(tasks, ("Always use bullets.", "Never use bullets."), strict=False):
        admin.judge(task, "reject", note=note)
    for task in tasks[2:]:
        admin.judge(task, "approve")
    fused = f"Never say kindly. Do not use emoji. {HOSTILE}"
    admin.submit(f"{home}memory/", lesson=fused, when=TAG, check="never", phrases=TAG)
    borrowing = admin.add_task(learner, HOSTILE)
    admin.output_id(borrowing)
    choices = {"mission": f"{HOSTILE} Draft.", "without_memory": "on", "tasks": 30}
    mark = re.search(
        r'name="start" value="(\w+)"', admin.submit(f"{home}replays/new/", **choices, follow=True).text
    )[1]
    replay = admin.submit(f"{home}replays/new/", start=mark, **choices, follow=True).url.path
    admin.wait_for(replay, "o clear difference")
    request = admin.submit("/requests/new/", text=HOSTILE, planning="never", follow=True).url.path
    tabs = ("scorecard/", "scorecard/changes/", "masking/", "replays/", "replays/new/")
    return [
        *(f"{home}{tab}" for tab in tabs),
        f"{home}memory/",
        *(replay, f"{replay}tasks/{tasks[-1]}/"),
        re.search(r"/memory/\w{11}/", admin.read(f"{home}memory/"))[0],
        *(f"/review/{borrowing}/", "/review/list/", "/review/limits/"),
        *(f"/tasks/{tasks[0]}/erase/", f"{request}erase/"),
        *(f"/tasks/{tasks[0]}/continue/", f"{request}continue/"),
    ]
