"""Turns the name of a model into a GGUF file on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from foundation.llm import hub
from foundation.llm.local import choice, header, names, offers
from foundation.llm.local.errors import LocalModelError

_TINY_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_TINY_FILE = "SmolLM2-135M-Instruct-Q8_0.gguf"
_TINY_FILE_BYTES = 150_000_000


def check_name(name: str) -> str:
    """The name to store. Raises LocalModelError for what is wrong before any download. Uses no network."""
    model = names.parse(name)
    if isinstance(model, Path):
        _checked(model)
    elif _is_tiny(model):
        # Only under this name is it kept from judging and distilling.
        return offers.TINY.name
    return name


def fetch_model(name: str, progress: hub.Progress) -> Path:
    """`progress` hears bytes done and bytes in all (0 until known), and may raise to cancel."""
    offers.require_installed()
    model = names.parse(name)
    if isinstance(model, Path):
        return _checked(model)
    if _is_tiny(model):
        return fetch_tiny(Path(settings.DATA_DIR) / "models", progress)
    with _explained():
        return _checked(_fetch_gguf(model, progress))


def fetch_tiny(folder: Path, progress: hub.Progress) -> Path:
    target = folder / _TINY_FILE
    with _explained():
        if not target.is_file():
            hub.require_space(folder, _TINY_FILE_BYTES)
            _convert(_tiny_sources(progress), target)
    return target


def _is_tiny(model: names.HubModel) -> bool:
    return model.repository.name.lower() == offers.TINY.name.lower() and not model.file


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except hub.HubError as error:
        raise LocalModelError(str(error)) from error
    except OSError as error:
        # Without an error number it is the caller's own, raised by `progress`.
        if error.errno is None:
            raise
        raise LocalModelError(f"The model cannot be stored: {error}.") from error


def _checked(path: Path) -> Path:
    """The first part, which is the one that llama.cpp opens."""
    parts = [path.parent / name for name in choice.parts(path.name)]
    for part in parts:
        header.require_gguf(part)
    return parts[0]


def _fetch_gguf(model: names.HubModel, progress: hub.Progress) -> Path:
    cached = _cached(model)
    if cached and choice.is_best_possible(model, cached.name):
        return cached
    try:
        sizes = model.repository.sizes(lambda: progress(0, 0))
    except hub.HubUnavailable:
        if cached:
            return cached
        raise
    return model.repository.download({file: sizes[file] for file in choice.choose(model, sizes)}, progress)[0]


def _cached(model: names.HubModel) -> Path | None:
    found = []
    for files in model.repository.snapshots():
        with suppress(LocalModelError):
            found.append(files[choice.choose(model, files)[0]])
    return min(found, key=lambda path: choice.preference(path.name), default=None)


def _tiny_sources(progress: hub.Progress) -> Path:
    repository = hub.Repository(offers.TINY.name)
    for files in repository.snapshots():
        if all(name in files for name in _TINY_SOURCES):
            return files[_TINY_SOURCES[0]].parent
    sizes = repository.sizes(lambda: progress(0, 0))
    return repository.download({name: sizes.get(name, 0) for name in _TINY_SOURCES}, progress)[0].parent


def _convert(source: Path, target: Path) -> None:
    from foundation.llm.local.convert import write_gguf

    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".converting-") as scratch:
        draft = Path(scratch) / target.name
        try:
            write_gguf(source, draft)
        except Exception as error:
            raise LocalModelError(f"The model in {source} could not be converted: {error}.") from error
        draft.replace(target)
