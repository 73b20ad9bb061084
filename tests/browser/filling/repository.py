"""A repository that is connected, and one with a long name that cannot be reached."""

import atexit
import shutil
import tempfile
from pathlib import Path

from tests.repositories import Repo
from tests.services import eventually


def fill(admin, model_server):
    folder = Path(tempfile.mkdtemp(prefix="agentrq-repository-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Repo(folder / "shop", {"shop.py": "price = 1\n"})
    good, bad = (f"/workspaces/{admin.create_workspace(name)}/code/" for name in ("Coder", "Lost coder"))
    for path, name in ((good, "shop"), (bad, f"{'W' * 90}<img src=x onerror=alert(1)>")):
        fields = {"csrfmiddlewaretoken": admin.http.cookies["csrftoken"], "url": str(folder / name)}
        admin.http.post(path, data=fields)
    eventually(lambda: "Connected" in admin.read(good) and "Needs attention" in admin.read(bad))
    return [good, bad, good.replace("/code/", "/tools/")]
