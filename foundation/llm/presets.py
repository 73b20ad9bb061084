"""Well-known OpenAI-compatible servers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    label: str
    base_url: str
    example_model: str
    needs_key: bool = False
    self_hosted: bool = False


PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1", "gpt-5-mini", needs_key=True),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", "claude-haiku-4-5", needs_key=True),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-2.5-flash",
        needs_key=True,
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", "openai/gpt-5-mini", needs_key=True),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", "qwen3:4b", self_hosted=True),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", "Qwen/Qwen3-4B-Instruct-2507", self_hosted=True),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", "qwen/qwen3-4b-2507", self_hosted=True),
    "other": Preset("Another server", "", ""),
}
