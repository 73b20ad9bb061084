import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foundation.llm.local.hub import Repository
from foundation.llm.similarity import embeddings
from foundation.llm.similarity.embeddings import embedder, unavailable_reason
from tests.hub_server import fake_hub
from tests.real_models import real_embedder

pytestmark = pytest.mark.standalone

NAME = "acme/embedder"


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch, settings):
    monkeypatch.setattr(embeddings, "_loads", {})
    settings.EMBEDDING_MODEL = NAME


@pytest.fixture(scope="module")
def model():
    return real_embedder()


@pytest.fixture(scope="module")
def model_files(model):
    return next(files for files in Repository(model.name).snapshots() if "tokenizer.json" in files)


@pytest.fixture
def hub(tmp_path):
    with fake_hub(tmp_path / "cache") as hub:
        yield hub


@pytest.fixture
def published(model_files, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 2**20)
    hub.repositories[NAME] = {name: path.read_bytes() for name, path in model_files.items()}


def finish_loading():
    for thread in threading.enumerate():
        if thread.name == "embedder":
            thread.join(60)


def test_texts_that_mean_the_same_are_nearest(model):
    refund, money_back, weather = model.embed(["I want a refund", "Give me my money back", "Will it rain?"])
    assert refund @ money_back > refund @ weather + 0.3


def test_any_text_gives_a_unit_vector(model):
    vectors = model.embed(["hello", "", " ", "\0\ud800", "数据库迁移", "[SEP]", "x" * 200_000])
    assert (vectors.shape, vectors.dtype) == ((7, 384), np.float32)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert model.embed([]).shape == (0, 384)


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(model):
    texts = [f"Order {number} is late. " * number for number in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(lambda text: model.embed([text])[0], texts))
    assert np.array_equal(model.embed(texts), alone)


def test_the_first_256_tokens_are_read_and_no_more(model):
    assert not np.array_equal(*model.embed(["word " * 200 + "cat", "word " * 200 + "dog"]))
    assert np.array_equal(*model.embed(["word " * 300, "word " * 300 + "dog " * 50_000]))


def test_embeddings_can_be_switched_off(settings):
    settings.EMBEDDING_MODEL = "off"
    assert embedder() is None
    assert "switched off" in unavailable_reason()


def test_a_model_is_downloaded_once_and_then_loads_with_no_network(published, hub):
    embedder()
    finish_loading()
    assert embedder() is embedder()
    assert (embedder().name, unavailable_reason()) == (NAME, "")
    hub.requests.clear()
    assert embeddings.load(NAME).dimensions == 384
    assert hub.requests == []


def test_a_folder_can_hold_the_model_and_the_setting_can_change(model, model_files, settings, tmp_path):
    settings.EMBEDDING_MODEL = str(tmp_path / "missing")
    assert embedder() is None
    assert "no folder" in unavailable_reason()
    settings.EMBEDDING_MODEL = str(model_files["tokenizer.json"].parent)
    assert np.array_equal(embedder().embed(["hello"]), model.embed(["hello"]))


def test_a_slow_download_holds_nobody_up_and_is_used_when_it_ends(published, hub, monkeypatch):
    monkeypatch.setattr(embeddings, "FIRST_WAIT_SECONDS", 0.05)
    hub.flowing.clear()
    assert [embedder(), embedder()] == [None, None]
    assert "still loading" in unavailable_reason()
    hub.flowing.set()
    finish_loading()
    assert embedder() is not None
    assert len(hub.downloads) == 2


def test_a_failure_is_explained_and_tried_again_only_later(published, hub, monkeypatch):
    hub.refusals[NAME] = (403, "")
    assert embedder() is None
    assert "HTTP 403" in unavailable_reason()
    hub.refusals.clear()
    assert embedder() is None
    assert len(hub.requests) == 1
    monkeypatch.setattr(embeddings, "RETRY_SECONDS", 0)
    embedder()
    finish_loading()
    assert embedder() is not None


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"model.safetensors": b"x"}, "needs tokenizer.json and either"),
        ({"tokenizer.json": b"{", "onnx/model.onnx": b"x"}, "did not load"),
    ],
)
def test_a_repository_without_a_usable_model_is_explained(hub, files, reason):
    hub.repositories[NAME] = files
    assert embedder() is None
    assert reason in unavailable_reason()
