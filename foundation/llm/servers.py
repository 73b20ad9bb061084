"""Well-known model servers, and the forms in which people write a server's URL."""

import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from foundation.llm.types import ApiName, Failure, ModelError

_ROUTES = ("/chat/completions", "/completions", "/responses", "/messages", "/api/chat", "/models")
# Where the API sits on most servers, and on OpenRouter, Groq and Gemini.
_USUAL_PATHS = ("/v1", "/api/v1", "/openai/v1", "/v1beta/openai")
_LOCAL_SUFFIXES = (".local", ".localhost", ".internal", ".lan")


@lru_cache
def api_root(url: str) -> SplitResult:
    """Find the URL that routes are added to. Raises ModelError if it cannot be one."""
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna")
        usable = parts.scheme in ("http", "https") and host and b" " not in host and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ModelError(Failure.SETUP, "The base URL is not valid. Write it like https://example.com/v1.")
    path = parts.path.rstrip("/")
    route = next((route for route in _ROUTES if path.endswith(route)), "")
    return parts._replace(path=path.removesuffix(route).rstrip("/"), fragment="")


def host_of(url: str) -> str:
    """Give the host and port, without any password, for messages."""
    return api_root(url).netloc.rpartition("@")[2]


def url_forms(url: str) -> list[str]:
    """List what the person may have meant, on the same host, with the likeliest first."""
    roots = [api_root(form) for form in _with_schemes(url.strip())]
    forms = (root._replace(path=path).geturl() for root in roots for path in _paths(root.path))
    return list(dict.fromkeys(forms))


def _paths(path: str) -> list[str]:
    bare = path.removesuffix("/v1")
    return [path, f"{bare}/v1", bare, *_USUAL_PATHS]


def _with_schemes(url: str) -> list[str]:
    if "://" in url:
        return [url]
    secure = f"https://{url}"
    # A guess must not send the key across the internet unencrypted.
    return [f"http://{url}", secure] if _is_local(api_root(secure).hostname or "") else [secure]


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)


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
    """Choose the API to try first: that of the preset whose host this is, or else of the chosen one."""
    host = host_of(base_url if "://" in base_url else f"http://{base_url}")
    at_host = (
        each for each in PRESETS.values() if each.api != ApiName.CHAT and host_of(each.base_url) == host
    )
    return next(at_host, PRESETS.get(preset, PRESETS["other"])).api
