"""Ways out. Nothing is sent: one is paused, and the other waits for a rare kind."""

import re

from tests.browser.filling.hostile import TAG

LISTS = ["/search/?q=onerror", "/tasks/", "/settings/audit/"]


def fill(admin, model_server):
    url = f"{model_server.url}/nowhere"
    made = admin.submit("/integrations/webhooks/", name=TAG, url=url, events="request.cancelled", follow=True)
    webhook = re.search(r"/integrations/webhooks/\w{11}/", made.text)[0]
    admin.submit(f"{webhook}act/", pause="")
    delivery = re.search(
        r"/integrations/webhooks/deliveries/\w+/", admin.submit(f"{webhook}act/", test="", follow=True).text
    )[0]
    channel = admin.submit(
        "/integrations/notices/",
        name=TAG,
        url=url.replace("http", "json"),
        minutes_between=5,
        kinds="channel",
        follow=True,
    )
    return [
        "/integrations/webhooks/",
        webhook,
        delivery,
        "/integrations/notices/",
        channel.url.path,
        *LISTS,
    ]
