"""Turns the name of a model into a GGUF file on this machine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from foundation.llm.local import LocalModelError, hub, names
from foundation.llm.local.names import OFFERS, Offer, choose, is_best_possible, preference, require_installed

_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# The key, the type code of a 32-bit number, and the number.
_CONTEXT_LENGTH = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)


def check_name(name: str) -> str:
    """The name to store. Raises LocalModelError for what is wrong before any download. Uses no network."""
    model = names.parse(name)
    if isinstance(model, Path):
        _checked(model)
    elif offer := _offer_to_convert(model):
        # An offer is known only by this spelling, which keeps the tiny one from judging and distilling.
        return offer.name
    return name


def fetch_model(name: str, progress: hub.Progress) -> Path:
    """`progress` hears bytes done and bytes in all (0 until known), and may raise to cancel."""
    require_installed()
    model = names.parse(name)
    if isinstance(model, Path):
        return _checked(model)
    if offer := _offer_to_convert(model):
        return fetch_converted(offer, Path(settings.DATA_DIR) / "models", progress)
    with _explained():
        return _checked(_fetch_gguf(model, progress))


def fetch_converted(offer: Offer, folder: Path, progress: hub.Progress) -> Path:
    """Download an offer's weights and convert them into the folder, unless its file is there already."""
    assert offer.conversion
    quantisation = offer.conversion.quantisation
    target = folder / f"{offer.name.partition('/')[2]}-{quantisation}.gguf"
    with _explained():
        if not target.is_file():
            hub.require_space(folder, offer.conversion.file_bytes)
            _convert(_sources(hub.Repository(offer.name), progress), target, quantisation)
    return target


def _offer_to_convert(model: names.HubModel) -> Offer | None:
    by_name = {offer.name.lower(): offer for offer in OFFERS if offer.conversion}
    return None if model.file else by_name.get(model.repository.name.lower())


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
    parts = [path.parent / name for name in names.parts(path.name)]
    for part in parts:
        require_gguf(part)
    return parts[0]


def _fetch_gguf(model: names.HubModel, progress: hub.Progress) -> Path:
    cached = _cached(model)
    if cached and is_best_possible(model, cached.name):
        return cached
    try:
        sizes = model.repository.sizes(lambda: progress(0, 0))
    except hub.HubUnavailable:
        if cached:
            return cached
        raise
    return model.repository.download({file: sizes[file] for file in choose(model, sizes)}, progress)[0]


def _cached(model: names.HubModel) -> Path | None:
    found = []
    for files in model.repository.snapshots():
        with suppress(LocalModelError):
            found.append(files[choose(model, files)[0]])
    return min(found, key=lambda path: preference(path.name), default=None)


def _sources(repository: hub.Repository, progress: hub.Progress) -> Path:
    for files in repository.snapshots():
        if all(name in files for name in _SOURCES):
            return files[_SOURCES[0]].parent
    sizes = repository.sizes(lambda: progress(0, 0))
    return repository.download({name: sizes.get(name, 0) for name in _SOURCES}, progress)[0].parent


def _convert(source: Path, target: Path, quantisation: str) -> None:
    from foundation.llm.local.convert import write_gguf

    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".converting-") as scratch:
        draft = Path(scratch) / target.name
        try:
            write_gguf(source, draft, quantisation)
        except Exception as error:
            raise LocalModelError(f"The model in {source} could not be converted: {error}.") from error
        draft.replace(target)


# What the start of a GGUF file says. The gguf package takes seconds, since it parses the vocabulary.


def require_gguf(path: Path) -> None:
    if _start(path, 4) != b"GGUF":
        raise LocalModelError(f"{path} is not a GGUF model file.")


def context_length(path: Path) -> int | None:
    found = _CONTEXT_LENGTH.search(_start(path, 2**20))
    return int.from_bytes(found[1], "little") if found else None


def _start(path: Path, size: int) -> bytes:
    try:
        if not path.is_file():
            raise LocalModelError(f"There is no file at {path}.")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise LocalModelError(f"{path} cannot be read: {error.strerror}.") from error
