import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.model_server import Reply
from tests.services import eventually
from tests.team import distilled, prompt_of

pytestmark = pytest.mark.standalone
THREADS = 2
NOTE = "Always sign with the team's name."


def test_a_backlog_that_holds_every_thread_starves_neither_learning_nor_others(installation, model_server):
    installation.environment["AGENTRQ_RUN_THREADS"] = str(THREADS)
    admin = installation.start().first_admin()
    busy, quiet = admin.create_workspace("Busy", runs_at_once=200), admin.create_workspace("Quiet")
    finished = admin.add_task(busy, "Write a farewell.")
    admin.output_id(finished)
    held = []

    def answer(body):
        if "response_format" in body:
            return distilled(NOTE, quote=NOTE)
        if "greeting number" not in prompt_of(body):
            return "Done."
        held.append(hold := threading.Event())
        return Reply("Hello.", hold=hold)

    model_server.default = answer
    seeding = [sys.executable, "-m", "benchmarks.speed.seeding", "200", busy]
    subprocess.run(seeding, env=installation.environment, cwd=Path(__file__).parents[2], check=True)
    eventually(lambda: len(held) == THREADS)
    waiting = admin.add_task(quiet, "Write a reminder.")

    admin.judge(finished, "reject", note=NOTE)
    eventually(lambda: any("response_format" in body for body in model_server.requests))
    assert len(held) == THREADS

    # One free thread is enough, though the whole backlog is older.
    held[0].set()
    assert admin.output_id(waiting)
