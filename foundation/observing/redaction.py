"""Takes secrets out of text that leaves for a log or a trace: those that it was told of, and any by shape."""

import re
import threading

HIDDEN = "[hidden]"
# A shorter one would be found inside ordinary words.
SHORTEST = 8
MOST_KNOWN = 2000

# Each keeps its first group and hides the rest.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(://[^\s/:@]{0,256}:)[^\s/]{1,512}(?=@)",
        r"((?:/|%2F)(?:setup|join|shared|hooks)(?:/|%2F))[\w-]{16,}",
        r"\b(arq_|whsec_|sk-|hf_)[\w+/=-]{20,}",
        r"(?i)((?:token|key|secret|password|signature|sig)=)[^\s&\"']+",
        r"\b((?:Bearer|Basic) )(?![a-z]+\b)[\w.~+/=-]{12,}",
        # What `new_secret` makes, wherever it stands.
        r"()(?<![\w-])(?=[\w-]{0,42}[A-Z])(?=[\w-]{0,42}[a-z])[\w-]{43}(?![\w-])",
    )
]
# Oldest first.
_known: dict[str, None] = {}
_lock = threading.Lock()


def conceal(*secrets: str) -> None:
    with _lock:
        for secret in secrets:
            if len(secret) >= SHORTEST:
                _known.pop(secret, None)
                _known[secret] = None
        while len(_known) > MOST_KNOWN:
            del _known[next(iter(_known))]


def redact(text: str) -> str:
    with _lock:
        found = [secret for secret in _known if secret in text]
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text
