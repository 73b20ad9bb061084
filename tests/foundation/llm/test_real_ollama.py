"""The real Ollama, serving the tiny model."""

import os
import shutil
import signal
import subprocess

import pytest
from platformdirs import user_cache_path

from foundation.llm.models import ChatModel, ModelCall
from tests.real_models import tiny_model
from tests.services import Server, free_port, is_listening, program
from tests.team import work

pytestmark = pytest.mark.slow
VERSION = "0.24.0"


def installed_ollama():
    folder = user_cache_path("agentrq-tests") / f"ollama-{VERSION}"
    if not (shutil.which("ollama") or folder.exists()):
        install = [program("micromamba"), "create", "-y", "-p", folder, "-c", "conda-forge"]
        subprocess.run([*install, f"ollama={VERSION}=cpu*"], check=True, capture_output=True)
    return shutil.which("ollama") or folder / "bin" / "ollama"


@pytest.fixture
def ollama(tmp_path):
    command, port = installed_ollama(), free_port()
    host = f"127.0.0.1:{port}"
    variables = {
        "HOME": str(tmp_path),
        "PATH": os.environ["PATH"],
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
    }
    (tmp_path / "Modelfile").write_text(f"FROM {tiny_model()}\nPARAMETER num_predict 8\n")
    with Server(
        f"http://{host}/v1", [command, "serve"], lambda: is_listening(port), signal.SIGTERM, env=variables
    ):
        subprocess.run(
            [command, "create", "tiny"], check=True, capture_output=True, env=variables, cwd=tmp_path
        )
        yield f"http://{host}/v1"


@pytest.mark.parametrize("preset", ["ollama", "other"])
def test_the_whole_prompt_reaches_the_model_or_the_task_says_that_it_cannot(admin, ollama, preset):
    admin.submit("/settings/models/", preset=preset, name="tiny", base_url=ollama)
    work()
    assert ChatModel.objects.get().state == "ready"
    assert "cannot use tools" in admin.read("/settings/models/")
    workspace = admin.create_workspace()

    fits = admin.finished_task(workspace, "word " * 4300)
    too_long = admin.finished_task(workspace, "word " * 9000)

    assert fits.state == "in_review"
    assert ModelCall.objects.get(task_id=fits.id).input_tokens > 4300
    assert (too_long.state, "too long for the context" in too_long.state_note) == ("failed", True)
