"""A chat model that runs on this machine: those that we offer, and whether this installation can run one."""

from dataclasses import dataclass
from importlib.util import find_spec

_EXTRA_MODULES = ("xllamacpp", "gguf", "safetensors", "ml_dtypes")


class LocalModelError(Exception):
    """A local model cannot be fetched or started. The message is one sentence for a person."""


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
