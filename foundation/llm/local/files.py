"""Turns what a person typed or pasted as a model's name into a GGUF file on this machine."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, unquote, urlsplit

from django.conf import settings

from foundation.llm.local import OFFERS, LocalModelError, Offer, hub, require_installed
from foundation.llm.local.hub import Repository

_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# The key, the type code of a 32-bit number, and the number.
_CONTEXT_LENGTH = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)
_HUB_ADDRESS = re.compile(r"(https?://)?(www\.)?(huggingface|hf)\.co/", re.IGNORECASE)
_PATH_START = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]")
_PART = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"({_PART}/{_PART})(?::([\w.-]+)|/(.+\.gguf))?", re.ASCII | re.IGNORECASE)
_FORMS = "Name a model as owner/repo, owner/repo:Q4_K_M, a huggingface.co address or a path to a .gguf file."
# Four bits is the usual balance of size and quality. Failing that, larger is safer than smaller.
PREFERRED = (
    *("Q4_K_M", "Q4_K_XL", "Q4_K_S", "Q4_K", "IQ4_XS", "IQ4_NL", "Q4_0", "Q4_1", "MXFP4", "Q4"),
    *("Q5_K_M", "Q5_K_S", "Q5_0", "Q6_K", "Q8_0", "Q3_K_L", "Q3_K_M", "F16", "BF16", "FP16"),
)
_QUANTISATION = re.compile(
    r"(?<![A-Z0-9])(?:[IT]?Q\d(?:_[A-Z0-9]{1,3}){0,3}|B?FP?(?:16|32)|MXFP4)(?![A-Z0-9])"
)
_SPLIT = re.compile(r"(.*)-\d{5}-of-(?!00000)(\d{5})(\.gguf)", re.IGNORECASE)
_NOT_A_MODEL = re.compile(r"mmproj|(^|[/.])imatrix[^/-]*\.gguf", re.IGNORECASE)


@dataclass(frozen=True)
class HubModel:
    repository: Repository
    file: str = ""
    quantisation: str = ""
    folder: str = ""


def check_name(name: str) -> str:
    """Return the name to store, or raise LocalModelError for what is wrong. Uses no network."""
    model = parse(name)
    if isinstance(model, Path):
        _checked(model)
    elif offer := _offer_to_convert(model):
        # An offer is known only by this spelling, which keeps the tiny one from judging and distilling.
        return offer.name
    return name


def fetch_model(name: str, progress: hub.Progress) -> Path:
    """Get a model's file. `progress` hears bytes done and in all (0 until known), and may raise to cancel."""
    require_installed()
    model = parse(name)
    if isinstance(model, Path):
        return _checked(model)
    if offer := _offer_to_convert(model):
        return fetch_converted(offer, Path(settings.DATA_DIR) / "models", progress)
    with _explained():
        return _checked(_fetch_gguf(model, progress))


def fetch_converted(offer: Offer, folder: Path, progress: hub.Progress) -> Path:
    """Download an offer's weights and convert them into the folder, unless its file is there already."""
    assert offer.conversion
    target = folder / f"{offer.name.partition('/')[2]}-{offer.conversion.quantisation}.gguf"
    with _explained():
        if not target.is_file():
            hub.require_space(folder, offer.conversion.file_bytes)
            _convert(_sources(Repository(offer.name), progress), target, offer.conversion.quantisation)
    return target


def _offer_to_convert(model: HubModel) -> Offer | None:
    by_name = {offer.name.lower(): offer for offer in OFFERS if offer.conversion}
    return None if model.file else by_name.get(model.repository.name.lower())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Without an error number it is the caller's own, raised by `progress`.
        if error.errno is None:
            raise
        raise LocalModelError(f"The model cannot be stored: {error}.") from error


def _checked(path: Path) -> Path:
    """Check every part of a model, and return the first, which is the one that llama.cpp opens."""
    paths = [path.parent / name for name in parts(path.name)]
    for part in paths:
        require_gguf(part)
    return paths[0]


def _fetch_gguf(model: HubModel, progress: hub.Progress) -> Path:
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


def _cached(model: HubModel) -> Path | None:
    found = []
    for files in model.repository.snapshots():
        with suppress(LocalModelError):
            found.append(files[choose(model, files)[0]])
    return min(found, key=lambda path: preference(path.name), default=None)


def _sources(repository: Repository, progress: hub.Progress) -> Path:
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


def require_gguf(path: Path) -> None:
    if _start(path, 4) != b"GGUF":
        raise LocalModelError(f"{path} is not a GGUF model file.")


def context_length(path: Path) -> int | None:
    """Read it from the file's start. The gguf package takes seconds, since it parses the vocabulary."""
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


def parse(name: str) -> Path | HubModel:
    name = name.strip().strip("\"'")
    if not name.isprintable():
        raise LocalModelError(_FORMS)
    if _HUB_ADDRESS.match(name):
        return _from_address(name)
    if "://" not in name and _is_path(name):
        # Path.expanduser raises for an unknown user, and resolve() would lose the name of a linked file.
        return Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
    return _from_name(name.rstrip("/"))


def _is_path(name: str) -> bool:
    if _PATH_START.match(name):
        return True
    # Path.is_file raises for an over-long name.
    return name.lower().endswith(".gguf") and (name.count("/") < 2 or os.path.isfile(name))  # noqa: PTH113


def _from_name(name: str, revision: str = "main", folder: str = "") -> HubModel:
    match = _HUB_NAME.fullmatch(name)
    if not match or ".." in f"{name}/{revision}" or "--" in match[1] or revision.startswith("/"):
        raise LocalModelError(_FORMS)
    return HubModel(Repository(match[1], revision), match[3] or "", (match[2] or "").upper(), folder)


def _from_address(address: str) -> HubModel:
    url = urlsplit("/" + _HUB_ADDRESS.sub("", address, count=1).lstrip("/"))
    shown = parse_qs(url.query).get("show_file_info", [])
    match [unquote(part) for part in url.path.strip("/").split("/")]:
        case [owner, repo, "blob" | "resolve", revision, *file]:
            return _from_name("/".join([owner, repo, *file]), revision)
        case [owner, repo, "tree", revision, *folder]:
            return _from_name("/".join([owner, repo, *shown]), revision, "/".join(folder))
        case parts:
            return _from_name("/".join([*parts, *shown]))


def choose(model: HubModel, files: Collection[str]) -> list[str]:
    """Pick the model that a name means among a repository's files, and list its parts in order."""
    file = model.file or min(_matching(model, files), key=preference)
    for part in parts(file):
        if part not in files:
            raise LocalModelError(f"{model.repository.name} has no file named {part}.")
    return parts(file)


def is_best_possible(model: HubModel, file: str) -> bool:
    """Whether seeing the rest of the repository could not improve on this choice."""
    return bool(model.file or model.quantisation) or quantisation(file) == PREFERRED[0]


def parts(file: str) -> list[str]:
    if not (split := _SPLIT.fullmatch(file)):
        return [file]
    stem, count, suffix = split.groups()
    return [f"{stem}-{number:05}-of-{count}{suffix}" for number in range(1, int(count) + 1)]


def quantisation(file: str) -> str:
    found: list[str] = _QUANTISATION.findall(file.upper())
    return found[-1] if found else ""


def _matching(model: HubModel, files: Collection[str]) -> list[str]:
    name, folder = model.repository.name, f"{model.folder}/".lstrip("/")
    ggufs = [file for file in files if file.lower().endswith(".gguf") and file.startswith(folder)]
    models = [file for file in ggufs if not _NOT_A_MODEL.search(file)]
    if not models:
        raise LocalModelError(f"{name} holds no GGUF model; look for a version whose name ends in -GGUF.")
    if not model.quantisation:
        return models
    wanted = quantisation(model.quantisation) or model.quantisation
    if matching := [file for file in models if quantisation(file) == wanted]:
        return matching
    available = ", ".join(sorted({quantisation(file) or file for file in models}))
    raise LocalModelError(f"{name} has no {model.quantisation} file, only {available}.")


def preference(file: str) -> tuple[int, int, str]:
    kind = quantisation(file)
    return PREFERRED.index(kind) if kind in PREFERRED else len(PREFERRED), len(file), file


# The models that we offer by name, and whether this installation can run one.
