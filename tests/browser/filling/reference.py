"""Reference material with hostile names and contents."""

from tests.browser.filling.hostile import HOSTILE
from tests.services import eventually


def fill(admin, model_server):
    path = f"/workspaces/{admin.create_workspace('Library')}/reference/"
    files = [
        (
            "attachments",
            (f"{'W' * 90}<img src=x onerror=alert(1)>.md", f"# <img src=x> Tea\n{HOSTILE}".encode()),
        ),
        ("attachments", ("logo.bin", bytes(range(256)))),
    ]
    admin.http.post(path, data={"csrfmiddlewaretoken": admin.http.cookies["csrftoken"]}, files=files)
    eventually(lambda: "Being read" not in admin.read(path))
    assert "Not searched" in admin.read(path)
    return [f"{path}?q=tea"]
