"""Schedules and triggers."""

import re

from tests.browser.filling.hostile import HOSTILE, TAG


def fill(admin, model_server):
    workspace = admin.create_workspace(f"Timed {TAG}", HOSTILE)
    work = {"workspace": workspace, "title": TAG, "text": HOSTILE}
    schedule = admin.submit("/schedules/new/?kind=task", cron="0 9 1 1 *", **work, follow=True).url.path
    trigger = admin.submit(
        "/integrations/triggers/new/", name="w" * 80, description=HOSTILE, follow=True
    ).url.path
    admin.submit(f"{trigger}subscribe/?kind=task", **work)
    admin.submit(f"/workspaces/{workspace}/archive/")
    stuck = admin.submit(f"{schedule}run/", follow=True).url.path
    admin.submit(trigger, payload=HOSTILE)
    return [
        *("/schedules/", "/schedules/new/", schedule, f"{schedule}edit/", stuck),
        *("/integrations/triggers/", "/integrations/triggers/new/"),
        *(trigger, f"{trigger}edit/", f"{trigger}subscribe/"),
        re.search(r"/integrations/subscriptions/\w{11}/", admin.read(trigger))[0],
    ]
