"""Each release leaves a backup and a data folder of every feature, and its pages' addresses, in `releases/`.

python -m tests.agentrq.ops.releases    # writes those of this version
"""

import os
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import django

from tests.model_server import ModelServer
from tests.product import Installation

FOLDER = Path(__file__).with_suffix("")
# These links expire, or show the last few days.
PASSING = ("/join/", "/insights/reasons/")


def record():
    from tests.browser.test_every_page import AREAS

    backup = FOLDER / f"{version('agentrq')}.zip"
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Installation(Path(folder), OPENAI_BASE_URL=model.url, AGENTRQ_MODEL="test-model") as installation,
    ):
        admin = installation.start().first_admin()
        paths = [path for area in AREAS for path in area.fill(admin, model)]
        installation.web.interrupt()
        with closing(sqlite3.connect(Path(folder, "data/agentrq.sqlite3"))) as database, database:
            # It names the folders of this machine.
            database.execute(
                "UPDATE workspaces_toolserver SET command = 'python desk.py' WHERE command != ''"
            )
        if (done := installation.run("backup", str(backup), "--with-key")).returncode:
            raise SystemExit(done.stderr)
        with ZipFile(backup.with_stem(f"{backup.stem}-data"), "w", ZIP_DEFLATED) as data:
            for name in ("agentrq.sqlite3", "secret.key"):
                data.write(Path(folder, "data", name), name)
    lasting = [path for path in paths if not path.startswith(PASSING)]
    backup.with_suffix(".txt").write_text("\n".join(lasting) + "\n")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    record()
