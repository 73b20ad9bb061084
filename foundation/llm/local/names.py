"""Reads what a person typed or pasted as the name of a model."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from foundation.llm.hub import Repository
from foundation.llm.local.errors import LocalModelError

_HUB_ADDRESS = re.compile(r"(https?://)?(www\.)?(huggingface|hf)\.co/", re.IGNORECASE)
_PATH_START = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]")
_PART = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"({_PART}/{_PART})(?::([\w.-]+)|/(.+\.gguf))?", re.ASCII | re.IGNORECASE)
_FORMS = "Name a model as owner/repo, owner/repo:Q4_K_M, a huggingface.co address or a path to a .gguf file."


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
