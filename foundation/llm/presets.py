"""Well-known servers."""

from dataclasses import dataclass

from foundation.llm.addresses import host_of
from foundation.llm.types import ApiName


@dataclass(frozen=True)
class Preset:
    label: str
    base_url: str
    api: ApiName = ApiName.CHAT
    needs_key: bool = False
    self_hosted: bool = False


PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1", ApiName.RESPONSES, needs_key=True),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", ApiName.MESSAGES, needs_key=True),
    "gemini": Preset("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", needs_key=True),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", needs_key=True),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", ApiName.OLLAMA, self_hosted=True),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", self_hosted=True),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", self_hosted=True),
    "other": Preset("Another server", ""),
}


def usual_api(preset: str, base_url: str) -> ApiName:
    """The API to try first: that of the preset whose host this is, or else of the one that was chosen."""
    host = host_of(base_url if "://" in base_url else f"http://{base_url}")
    at_host = (
        each for each in PRESETS.values() if each.api != ApiName.CHAT and host_of(each.base_url) == host
    )
    return next(at_host, PRESETS.get(preset, PRESETS["other"])).api
