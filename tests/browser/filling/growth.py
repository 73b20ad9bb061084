"""Insights and proposals."""

import html
import re

from tests.browser.filling.hostile import HOSTILE, TAG


def fill(admin, model_server):
    kept, gone = (admin.create_workspace(f"{name} {TAG}", f"{HOSTILE} {name}") for name in ("Kept", "Gone"))
    for workspace, lesson in ((kept, "Always use bullets."), (gone, "Never use bullets."), (gone, HOSTILE)):
        admin.submit(f"/workspaces/{workspace}/memory/", lesson=lesson)
    admin.judge(task := admin.add_task(kept, HOSTILE), "reject", note=HOSTILE)

    def draft(kind, **fields):
        return admin.submit("/insights/proposals/new/", kind=kind, **fields, follow=True).url.path

    split = draft("split", workspace=kept, about=f"A heading {TAG}")
    admin.submit(f"{split}decide/", decision="accept", version=1)
    merge = draft("merge", workspace=kept, other=gone)
    worker = f"/insights/workers/{kept}/"

    def link(path, target):
        return html.unescape(re.search(rf'href="({target}[^"]*)"', admin.read(path))[1])

    return [
        *(split, merge, f"{merge}edit/"),
        *(
            f"/insights/{page}"
            for page in ("", "supervisor/", "proposals/", "proposals/new/", "timeline/", "autopilot/")
        ),
        *(worker, link(worker, "/insights/tasks/"), link(worker, "/insights/reasons/")),
        *(link("/insights/supervisor/", f"/insights/supervisor/{each}/") for each in ("requests", "briefs")),
        "/insights/supervisor/guesses/?band=0&sample=1",
        *(f"/insights/spend/{page}" for page in ("", f"?workspace={kept}", f"{task}/")),
    ]
