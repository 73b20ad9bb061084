"""Which local models we offer, and which file a name means."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from foundation.llm.local import LocalModelError
from foundation.llm.local.hub import Repository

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
_EXTRA_MODULES = ("xllamacpp", "gguf", "safetensors", "ml_dtypes")


# Reads what a person typed or pasted as the name of a model.


@dataclass(frozen=True)
class HubModel:
    repository: Repository
    file: str = ""
    quantisation: str = ""
    folder: str = ""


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


# Picks which of a repository's GGUF files a name means.


def choose(model: HubModel, files: Collection[str]) -> list[str]:
    """Every part of the chosen model, in order."""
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


@dataclass(frozen=True)
class Conversion:
    """The GGUF file that we make of a model that is published as safetensors."""

    quantisation: str
    file_bytes: int


@dataclass(frozen=True)
class Offer:
    name: str
    label: str
    description: str
    download_bytes: int
    licence: str
    conversion: Conversion | None = None


RECOMMENDED = Offer(
    name="unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    label="Qwen3 4B Instruct",
    description="Follows instructions and calls tools. Needs about 6 GB of free memory.",
    download_bytes=2_497_281_120,
    licence="Apache 2.0",
)
SMALL = Offer(
    name="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    label="SmolLM2 1.7B Instruct",
    description=(
        "Writes short texts and learns from examples, but often misses a written rule and calls no tools. "
        "Needs about 4 GB of free memory, and 1 GB of disk beside the download."
    ),
    download_bytes=3_424_887_180,
    licence="Apache 2.0",
    conversion=Conversion("Q4_0", 970_000_000),
)
TINY = Offer(
    name="HuggingFaceTB/SmolLM2-135M-Instruct",
    label="SmolLM2 135M Instruct",
    description="Tiny and weak: enough for a first look, but it ignores instructions and is often wrong.",
    download_bytes=271_169_733,
    licence="Apache 2.0",
    conversion=Conversion("Q8_0", 150_000_000),
)
OFFERS = (RECOMMENDED, SMALL, TINY)


def is_installed() -> bool:
    return all(find_spec(module) for module in _EXTRA_MODULES)


def require_installed() -> None:
    if not is_installed():
        raise LocalModelError('Local models need the "local" extra: install agentrq[local] and restart.')
