import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agentrq.models import Heartbeat
from tests import services
from tests.model_server import Error

WARNING = re.compile(r'id="no-worker"[^>]*?( hidden)?>')


def lines_of(installation):
    done = installation.run("doctor")
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, " ".join(done.stdout.split())


@pytest.mark.standalone
def test_it_passes_a_sound_installation_and_names_each_fix(installation, model_server):
    admin = installation.start().first_admin()
    admin.submit(
        "/integrations/webhooks/", name="Shop", url=f"{model_server.url}/hook", events="task.approved"
    )

    status, said = lines_of(installation)
    assert (status, "PROBLEM" in said) == (0, False)
    assert "ok Models test-model answers." in said
    assert "ok Secrets 2 stored" in said

    installation.web.interrupt()
    model_server.script(*[Error(401, "Incorrect API key provided")] * 4)
    installation.environment |= {"AGENTRQ_SECRET_KEY": "another", "AGENTRQ_RUN_THREAD": "4"}
    installation.environment |= {
        "AGENTRQ_TOKEN": "arq_a",
        "AGENTRQ_TASK_ID": "a",
        "AGENTRQ_HSTS_SECONDS": "1",
    }

    status, said = lines_of(installation)
    assert status == 1
    assert "Did you mean AGENTRQ_RUN_THREADS?" in said
    assert said.count("is not a setting") == 1
    assert "PROBLEM Workers None is alive, so no task starts. Fix: Start `agentrq`." in said
    assert "cannot read what is stored for the webhook “Shop”" in said
    assert re.search("PROBLEM Models test-model: .* Fix: Check AGENTRQ_MODEL", said)


@pytest.mark.standalone
def test_it_names_servers_that_are_down_without_their_passwords(installation):
    closed = f"user:hunter2@127.0.0.1:{services.free_port()}"
    installation.environment |= {"DATABASE_URL": f"postgres://{closed}/a", "REDIS_URL": f"redis://{closed}"}

    status, said = lines_of(installation)

    assert status == 1
    assert "hunter2" not in said
    assert "PROBLEM Broker Cannot use Redis" in said
    assert "PROBLEM Database Cannot use the database" in said


def test_the_header_warns_while_no_worker_is_alive(viewer):
    def warns():
        is_shown = not WARNING.search(viewer.get("/requests/").text)[1]
        assert viewer.get("/status/").json()["hasWorker"] != is_shown
        return is_shown

    assert warns()
    Heartbeat.objects.create(process="host:1", seen_at=timezone.now())
    assert not warns()
    Heartbeat.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    assert warns()
