"""The models that we offer by name, and whether this installation can run one."""

from dataclasses import dataclass
from importlib.util import find_spec

from foundation.llm.local.errors import LocalModelError

_EXTRA_MODULES = ("xllamacpp", "gguf", "safetensors", "ml_dtypes")


@dataclass(frozen=True)
class Offer:
    name: str
    label: str
    description: str
    download_bytes: int
    licence: str


RECOMMENDED = Offer(
    name="unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    label="Qwen3 4B Instruct",
    description="Follows instructions and calls tools. Needs about 6 GB of free memory.",
    download_bytes=2_497_281_120,
    licence="Apache 2.0",
)
TINY = Offer(
    name="HuggingFaceTB/SmolLM2-135M-Instruct",
    label="SmolLM2 135M Instruct",
    description="Tiny and weak: enough for a first look, but it ignores instructions and is often wrong.",
    download_bytes=271_169_733,
    licence="Apache 2.0",
)


def is_installed() -> bool:
    return all(find_spec(module) for module in _EXTRA_MODULES)


def require_installed() -> None:
    if not is_installed():
        raise LocalModelError('Local models need the "local" extra: install agentrq[local] and restart.')
