import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from huggingface_hub import constants, file_download

from foundation.llm import local
from foundation.llm.local import RECOMMENDED, TINY, LocalModelError, is_installed, server
from foundation.llm.local.files import check_name, fetch_model
from foundation.llm.local.server import model_threads
from tests.hub_server import fake_hub
from tests.real_models import tiny_model

pytestmark = pytest.mark.standalone
with_the_extra = pytest.mark.skipif(not is_installed(), reason="the local extra is not installed")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at the child through /proc")

REPO = "acme/Chat-GGUF"
FILES = ["mmproj-Q4_K_M.gguf", "chat-Q2_K.gguf", "chat-Q4_K_M.gguf", "chat-Q8_0.gguf", "big/chat-BF16.gguf"]


class Cancelled(Exception):
    pass


@pytest.fixture(autouse=True)
def data_folder(settings, tmp_path):
    settings.DATA_DIR = tmp_path / "data"
    return settings.DATA_DIR


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "is_installed", lambda: True)
    with fake_hub(tmp_path / "cache") as hub:
        publish(hub, *FILES)
        yield hub


@pytest.fixture(scope="module")
def model():
    yield tiny_model()
    server.stop_all()


def publish(hub, *names):
    hub.repositories[REPO] = {name: f"GGUF {name}".encode().ljust(1000) for name in names}


def fetch(name):
    return fetch_model(name, lambda done, total: None)


def ask(model, content="What is the capital of France?", **options):
    url, key = server.serve(model)
    body = {"messages": [{"role": "user", "content": content}], "max_tokens": 12, "temperature": 0, **options}
    headers = {"Authorization": f"Bearer {key}"}
    return httpx2.post(f"{url}/chat/completions", json=body, headers=headers, timeout=120, trust_env=False)


def answer(response):
    return response.json()["choices"][0]["message"]["content"]


def child_of(model):
    server.serve(model)
    return server._servers[model].process


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


# Names and downloads


@pytest.mark.parametrize(
    ("name", "file"),
    [
        (REPO, "chat-Q4_K_M.gguf"),
        (f" {REPO}:q8_0\n", "chat-Q8_0.gguf"),
        (f"{REPO}:BF16", "big/chat-BF16.gguf"),
        (f"{REPO}/big/chat-BF16.gguf", "big/chat-BF16.gguf"),
        (f"https://huggingface.co/{REPO}/", "chat-Q4_K_M.gguf"),
        (f"hf.co/{REPO}:Q2_K", "chat-Q2_K.gguf"),
        (f"https://huggingface.co/{REPO}/tree/main/big", "big/chat-BF16.gguf"),
        (f"https://huggingface.co/{REPO}/blob/v2/chat-Q8_0.gguf", "chat-Q8_0.gguf"),
        (f"https://huggingface.co/{REPO}/resolve/main/chat-Q2_K.gguf?download=true", "chat-Q2_K.gguf"),
        (f"https://huggingface.co/{REPO}?show_file_info=chat-Q8_0.gguf", "chat-Q8_0.gguf"),
    ],
)
def test_each_form_of_name_downloads_one_file_and_then_needs_no_network(hub, name, file):
    check_name(name)
    assert hub.requests == []
    path = fetch(name)
    assert hub.downloads == [file]
    assert path.read_bytes() == hub.repositories[REPO][file]
    hub.switch_off()
    assert fetch(name) == path


@pytest.mark.parametrize(
    "name",
    [
        "",
        "qwen",
        "a b/c",
        "a/b:",
        "a/b/README.md",
        "a/b/../../c.gguf",
        "a/b\0",
        "ftp://localhost/a.gguf",
        "hf.co/",
    ],
)
def test_a_malformed_name_is_told_the_forms(name):
    with pytest.raises(LocalModelError, match="Name a model as"):
        check_name(name)


def test_the_offers_are_well_named():
    check_name(RECOMMENDED.name)
    check_name(TINY.name)


def test_a_file_on_this_machine_is_used_where_it_is(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.gguf").write_bytes(b"GGUF...")
    assert fetch("~/mine.gguf") == tmp_path / "mine.gguf"


def test_a_path_must_lead_to_a_gguf_file(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(LocalModelError, match="not a GGUF"):
        check_name(str(tmp_path / "page.gguf"))
    for name in (str(tmp_path), "missing.gguf", "~nobody-at-all/a.gguf", "x" * 5000 + ".gguf"):
        with pytest.raises(LocalModelError, match=r"no file at|cannot be read"):
            check_name(name)


def test_without_q4_k_m_the_next_best_is_chosen_and_works_offline(hub):
    publish(hub, "chat.f16.gguf", "chat.Q2_K.gguf", "chat.Q5_K_M.gguf", "mmproj-Q4_K_M.gguf")
    path = fetch(REPO)
    assert path.name == "chat.Q5_K_M.gguf"
    hub.switch_off()
    assert fetch(REPO) == path


def test_a_cached_file_does_not_hide_a_better_one(hub):
    fetch(f"{REPO}:Q2_K")
    assert fetch(REPO).name == "chat-Q4_K_M.gguf"


def test_a_download_is_still_found_after_the_repository_moves_on(hub):
    path = fetch(REPO)
    hub.commit = "b" * 40
    fetch(f"{REPO}:Q8_0")
    hub.switch_off()
    assert fetch(REPO) == path


def test_a_split_model_is_downloaded_whole_and_opened_by_its_first_part(hub):
    parts = [f"Q4_K_M/chat-Q4_K_M-0000{number}-of-00002.gguf" for number in (1, 2)]
    publish(hub, *parts)
    path = fetch(f"{REPO}/{parts[1]}")
    assert hub.downloads == parts
    assert path.name == "chat-Q4_K_M-00001-of-00002.gguf"
    assert fetch(REPO) == path


def test_progress_rises_to_the_total(hub):
    heard = []

    def progress(done, total):
        heard.append((done, total))
        if done:
            hub.flowing.set()

    hub.flowing.clear()
    fetch_model(REPO, progress)
    assert heard == sorted(heard)
    assert any(0 < done < total for done, total in heard)
    assert heard[-1] == (1000, 1000)


def test_a_stalled_download_can_be_cancelled_and_tried_again(hub):
    def cancel(done, total):
        if done:
            raise Cancelled

    hub.flowing.clear()
    with pytest.raises(Cancelled):
        fetch_model(REPO, cancel)
    hub.flowing.set()
    assert fetch(REPO).stat().st_size == 1000
    assert len(hub.downloads) == 2


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("acme/unknown", "no public model named acme/unknown"),
        ("acme/gated", "accept its terms"),
        ("acme/blocked", r"refused to send acme/blocked \(HTTP 403\)"),
        ("acme/weights", "holds no GGUF"),
        ("acme/fake", "not a GGUF"),
        (f"{REPO}:Q5_0", "no Q5_0 file, only BF16, Q2_K, Q4_K_M, Q8_0"),
        (f"{REPO}/other.gguf", "no file named other.gguf"),
    ],
)
def test_a_failed_download_says_why(hub, name, sentence):
    hub.refusals = {"acme/gated": (403, "GatedRepo"), "acme/blocked": (403, "")}
    hub.repositories |= {"acme/weights": {"model.safetensors": b"x"}, "acme/fake": {"a.gguf": b"<html>"}}
    with pytest.raises(LocalModelError, match=sentence):
        fetch(name)


def test_being_offline_is_explained(hub, monkeypatch):
    hub.switch_off()
    with pytest.raises(LocalModelError, match="could not be reached"):
        fetch(REPO)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(LocalModelError, match="HF_HUB_OFFLINE"):
        fetch(REPO)


def test_a_disk_that_is_too_small_is_found_before_downloading(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=999))
    with pytest.raises(LocalModelError, match="is free in"):
        fetch(REPO)
    assert hub.downloads == []


def test_a_disk_that_fills_up_is_explained(hub, monkeypatch):
    def fill(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", fill)
    with pytest.raises(LocalModelError, match="filled up"):
        fetch(REPO)


def test_without_the_extra_nothing_is_downloaded(hub, monkeypatch):
    monkeypatch.setattr(local, "is_installed", lambda: False)
    with pytest.raises(LocalModelError, match=r"agentrq\[local\]"):
        fetch(REPO)
    assert hub.requests == []


def test_the_tiny_model_is_converted_once_into_the_data_folder(model, data_folder, monkeypatch):
    path = fetch(TINY.name)
    assert list((data_folder / "models").iterdir()) == [path]
    assert "Paris" in answer(ask(path))
    server.stop(path)
    monkeypatch.setattr("foundation.llm.local.convert.write_gguf", None)
    assert fetch(TINY.name) == path
    path.unlink()


@with_the_extra
def test_a_failed_conversion_leaves_nothing_behind(hub, data_folder):
    sources = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    hub.repositories[TINY.name] = dict.fromkeys(sources, b"{}")
    with pytest.raises(LocalModelError, match="could not be converted"):
        fetch(TINY.name)
    assert list((data_folder / "models").iterdir()) == []


# Serving


def test_callers_at_the_same_moment_share_one_server_and_all_get_answers(model):
    server.stop(model)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(server.serve, [model] * 4))) == 1
        assert all("Paris" in answer(response) for response in pool.map(ask, [model] * 4))


def test_a_stream_ends_with_its_usage(model):
    events = ask(model, stream=True, stream_options={"include_usage": True}).text.split("data: ")
    assert json.loads(events[-2])["usage"]["completion_tokens"] == 12


def test_a_schema_is_enforced(model):
    schema = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
    form = {"type": "json_schema", "json_schema": {"schema": {**schema, "additionalProperties": False}}}
    assert json.loads(answer(ask(model, response_format=form, max_tokens=60)))["city"] in ("Oslo", "Lima")


def test_a_prompt_longer_than_the_models_own_context_is_refused(model):
    response = ask(model, "word " * 9000)
    assert response.status_code == 400
    assert response.json()["error"]["type"] == "exceed_context_size_error"
    assert response.json()["error"]["n_ctx"] == 8192


def test_the_server_is_on_loopback_wants_its_key_and_has_no_pages(model):
    url, _ = server.serve(model)
    assert url.startswith("http://127.0.0.1:")
    assert httpx2.post(f"{url}/chat/completions", json={}, trust_env=False).status_code == 401
    assert httpx2.get(url.removesuffix("v1"), trust_env=False).status_code == 404


def test_a_server_that_died_is_started_again(model):
    child = child_of(model)
    child.kill()
    child.wait()
    assert "Paris" in answer(ask(model))


def test_stopping_ends_the_child(model):
    child = child_of(model)
    server.stop_all()
    eventually(lambda: child.poll() is not None)


def test_stopping_during_the_load_releases_whoever_waits(model):
    server.stop(model)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.serve, model)
        eventually(lambda: model in server._servers)
        server.stop(model)
        with pytest.raises(LocalModelError, match="it was stopped"):
            waiting.result()


def test_a_model_that_does_not_load_says_why(model, tmp_path):
    with model.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(3_000_000))
    with pytest.raises(LocalModelError, match=r"cut\.gguf did not load: .*corrupted or incomplete"):
        server.serve(tmp_path / "cut.gguf")


@on_linux
def test_the_child_is_given_no_secrets_and_no_ctrl_c(model, monkeypatch, data_folder):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    server.stop(model)
    pid, (_, key) = child_of(model).pid, server.serve(model)
    visible = [Path(f"/proc/{pid}/cmdline"), Path(f"/proc/{pid}/environ"), data_folder / "local-model.log"]
    assert not any(secret in path.read_text() for path in visible for secret in (key, "sk-made-up"))
    assert os.getsid(pid) != os.getsid(0)


@on_linux
def test_the_child_exits_when_its_parent_is_killed(model, tmp_path):
    script = """
import pathlib, sys
from django.conf import settings
from foundation.llm.local import server
settings.configure(DATA_DIR=sys.argv[2])
server.serve(path := pathlib.Path(sys.argv[1]))
print(server._servers[path].process.pid, flush=True)
input()
"""
    command = [sys.executable, "-c", script, model, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        assert not has_ended(pid)
        parent.send_signal(signal.SIGKILL)
    eventually(lambda: has_ended(pid))


@pytest.mark.parametrize(("limit", "threads"), [("max 100000", 7), ("400000 100000", 3), ("50000 100000", 1)])
def test_threads_follow_a_containers_limit_and_leave_a_core_free(tmp_path, monkeypatch, limit, threads):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(server, "_CGROUP", tmp_path)
    monkeypatch.setattr(server, "_physical_cores", lambda: 8)
    assert model_threads() == threads
