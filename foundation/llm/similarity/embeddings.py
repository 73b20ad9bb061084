"""Makes, stores and compares sentence embeddings. They are optional: callers must also work by words."""

import hashlib
import logging
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from foundation.llm.local import LocalModelError, hub
from foundation.text import one_line, storable

logger = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

MAX_TOKENS = 256
MAX_CHARACTERS = 4_000
FIRST_WAIT_SECONDS = 15
RETRY_SECONDS = 600
NO_RUNTIME = "onnxruntime is not installed; `pip install onnxruntime` adds it on systems that it supports."

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TEXTS_REMEMBERED = 2048


class Embeds(Protocol):
    name: str
    dimensions: int

    def embed(self, texts: Sequence[str]) -> Vectors: ...


class Embedder:
    def __init__(self, name: str, weights: Path, tokenizer: Path) -> None:
        # onnxruntime reports usage to its makers unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.name = name
        reader = Tokenizer.from_file(tokenizer)
        reader.padding, reader.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = reader.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        # Each run at once needs its own working memory, which onnxruntime never gives back.
        self._runs = threading.Semaphore(min(4, os.cpu_count() or 1))
        self.dimensions = len(self._embed_one(""))

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Make one unit vector for the start of each text."""
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        # One at a time: a quantised model scales by the whole batch, so neighbours would change a vector.
        for row, text in enumerate(texts):
            vectors[row] = self._embed_one(text)
        return vectors

    def count_tokens(self, text: str) -> int:
        """Count the tokens of a text's start, without the marks that the tokenizer puts around every text."""
        encode = self._tokenizer.encode
        return len(encode(storable(text[:MAX_CHARACTERS])).ids) - len(encode("").ids)

    def _embed_one(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(storable(text[:MAX_CHARACTERS])).ids or [0]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        with self._runs:
            states = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        mean: Vectors = states.reshape(-1, states.shape[-1]).mean(axis=0, dtype=np.float32)
        return mean / np.float32(np.linalg.norm(mean) or 1)


def embedder() -> Embedder | None:
    """Get the embedder. None when off, not installed, loading or failed; `unavailable_reason` says which."""
    if _is_off() or lacks_runtime():
        return None
    name = settings.EMBEDDING_MODEL
    with _lock:
        if name not in _loads:
            _loads[name] = _Load(name, wait_seconds=FIRST_WAIT_SECONDS)
        elif _loads[name].is_due_again():
            _loads[name] = _Load(name, wait_seconds=0)
        attempt = _loads[name]
    return attempt.result()


def loaded_embedder() -> Embedder | None:
    """Get what `embedder()` would give at once. Never waits or starts a load."""
    attempt = _loads.get(settings.EMBEDDING_MODEL)
    return attempt.embedder if attempt else None


def unavailable_reason() -> str:
    """Say why `embedder()` gave None, or "" for no known reason. Never waits or starts a load."""
    if _is_off():
        return "Embeddings are switched off."
    if lacks_runtime():
        return NO_RUNTIME
    attempt = _loads.get(settings.EMBEDDING_MODEL)
    return attempt.problem if attempt else ""


def lacks_runtime() -> bool:
    """Whether embeddings are wanted but onnxruntime, which some systems cannot have, is not installed."""
    return not _is_off() and not _has_runtime()


def load(name: str) -> Embedder:
    """Load an embedder on the caller's thread, and download only what is not cached."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = {file: folder / file for file in (*_WEIGHTS, _TOKENIZER) if (folder / file).is_file()}
    elif folder.is_absolute() or name.startswith("."):
        raise LocalModelError(f"There is no folder at {folder}.")
    else:
        files = _from_hub(hub.Repository(name))
    weights, tokenizer = _required(name, files)
    return Embedder(name, files[weights], files[tokenizer])


@cache
def _has_runtime() -> bool:
    return find_spec("onnxruntime") is not None


def _is_off() -> bool:
    return settings.EMBEDDING_MODEL.lower() in ("", "off")


def _from_hub(repository: hub.Repository) -> dict[str, Path]:
    for files in repository.snapshots():
        with suppress(LocalModelError):
            return {file: files[file] for file in _required(repository.name, files)}
    sizes = repository.sizes()
    wanted = _required(repository.name, sizes)
    return dict(zip(wanted, repository.download({file: sizes[file] for file in wanted}), strict=True))


def _required(name: str, files: Collection[str]) -> tuple[str, str]:
    for weights in _WEIGHTS:
        if weights in files and _TOKENIZER in files:
            return weights, _TOKENIZER
    raise LocalModelError(f"{name} needs {_TOKENIZER} and either {_WEIGHTS[0]} or {_WEIGHTS[1]}.")


class _Load:
    """One attempt, in the background. All its callers share one deadline."""

    def __init__(self, name: str, *, wait_seconds: float) -> None:
        self.problem = f"The embedding model {name} is still loading."
        self.embedder: Embedder | None = None
        self._failed_at: float | None = None
        self._deadline = time.monotonic() + wait_seconds
        self._thread = threading.Thread(target=self._run, args=[name], name="embedder", daemon=True)
        self._thread.start()

    def result(self) -> Embedder | None:
        self._thread.join(max(0, self._deadline - time.monotonic()))
        return self.embedder

    def is_due_again(self) -> bool:
        return self._failed_at is not None and time.monotonic() - self._failed_at >= RETRY_SECONDS

    def _run(self, name: str) -> None:
        try:
            self.embedder, self.problem = load(name), ""
        except Exception as error:
            unexpected = f"The embedding model {name} did not load: {one_line(str(error), 200)}"
            self.problem = str(error) if isinstance(error, LocalModelError) else unexpected
            self._failed_at = time.monotonic()
            logger.warning("%s Memory is matched by words alone for now.", self.problem)


_loads: dict[str, _Load] = {}
_lock = threading.Lock()


def remembering(model: Embedder | None) -> Embeds | None:
    """Embed each text once: a task is compared with lessons and examples, and then becomes an example."""
    return _one_for(model) if model else None


class _Remembering:
    """Knows texts by their digests, so that it holds none of them."""

    def __init__(self, model: Embedder) -> None:
        self.name, self.dimensions, self._model = model.name, model.dimensions, model
        self._known: OrderedDict[bytes, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        return np.array([self._vector(text) for text in texts], np.float32).reshape(-1, self.dimensions)

    def _vector(self, text: str) -> Vectors:
        key = hashlib.sha256(text.encode(errors="replace")).digest()
        with self._lock:
            vector = self._known.pop(key, None)
        if vector is None:
            vector = self._model.embed([text])[0]
        with self._lock:
            self._known[key] = vector
            if len(self._known) > TEXTS_REMEMBERED:
                self._known.popitem(last=False)
        return vector


_one_for = lru_cache(maxsize=1)(_Remembering)


def stored_fields(vector: Vectors, model: Embeds) -> dict[str, Any]:
    """Give the values of the two columns in which a row keeps its vector."""
    return {"embedding": vector.tobytes(), "embedded_with": model.name}


def store_vectors(rows: Sequence[Any], vectors: Iterable[Vectors], model: Embeds) -> None:
    """Give each of some model instances its vector, and save that."""
    for row, vector in zip(rows, vectors, strict=True):
        vars(row).update(stored_fields(vector, model))
    if rows:
        type(rows[0]).objects.bulk_update(rows, ["embedding", "embedded_with"], batch_size=100)


def vector_of(row: Any, model: Embeds | None) -> Vectors | None:
    """Read the vector of an instance or a named tuple. None unless this embedder made it."""
    if model is None or row.embedded_with != model.name or len(row.embedding or b"") != 4 * model.dimensions:
        return None
    return np.frombuffer(row.embedding, np.float32)


def cosines(vectors: Vectors, vector: Vectors) -> Vectors:
    """Compare each row with a vector. Unlike `@`, it uses one thread, and scores equal rows alike."""
    return np.asarray(np.einsum("ij,j->i", vectors, vector))
