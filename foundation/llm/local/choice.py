"""Picks which of a repository's GGUF files a name means."""

import re
from collections.abc import Collection

from foundation.llm.local.errors import LocalModelError
from foundation.llm.local.names import HubModel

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
