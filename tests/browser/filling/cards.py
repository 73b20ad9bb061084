"""Cards, in a reply and by themselves."""

import re

from tests.browser.filling.hostile import HOSTILE, TAG
from tests.supervision.cards.telling import drafting


def fill(admin, model_server):
    worker = admin.create_workspace(f"Told {TAG}", HOSTILE)
    usual, model_server.default = (
        model_server.default,
        drafting(
            ("changeMission", {"worker": worker, "text": f"{TAG} {'W' * 150}"}),
            ("makeWorker", {"name": TAG, "mission": HOSTILE}),
            ("scheduleWork", {"cron": "0 9 * * MON", "work": TAG, "worker": worker}),
        ),
    )
    request = admin.submit("/requests/new/", text="Supervisor, see to it.", follow=True).url.path
    admin.wait_for(request, "To confirm")
    model_server.default = usual
    card = re.findall(r"(/cards/\w{11}/)edit/", admin.read(request))[-1]
    return [request, card, f"{card}edit/"]
