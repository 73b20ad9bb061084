"""Reads a repository's address, and says what is wrong when git cannot use it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from django.conf import settings

from foundation import limits
from foundation.addresses import checked_link
from foundation.errors import Refused, checked_text
from tasks.code.models import Repository

Transport = Literal["http", "https", "ssh", "file"]
_SSH = re.compile(
    r"ssh://(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[\da-f:]+\])(?::\d{1,5})?/\S+|(?:\w[\w.-]*@)?\w[\w.-]*:(?![:-]|//)[^\s@]+",
    re.ASCII,
)
# A user name as long as this, with no password after it, is a token.
_TOKEN_CHARACTERS = 20
_GITEA_HOSTS = re.compile(r"codeberg\.org|.*\b(?:gitea|forgejo)\b.*")


@dataclass(frozen=True)
class Remote:
    """An address, and the login that was taken out of it."""

    url: str
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)


def read_remote(url: str) -> Remote:
    """Check an address as it was typed. No refusal repeats it, since it may hold a password."""
    if not (url := checked_text(url, "url", limits.URL, required=False)):
        raise Refused("Give the repository's address.", field="url")
    if url.lower().startswith(("http://", "https://")):
        return _web_remote(checked_link(url, "url"))
    path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    if path.startswith("/") and path.isprintable():
        return Remote(checked_path(path))
    if url.isprintable() and _SSH.fullmatch(url):
        return Remote(url)
    raise Refused(
        "Write the address like https://example.com/team/shop.git, git@example.com:team/shop.git "
        "or /srv/git/shop.git.",
        field="url",
    )


def _web_remote(url: str) -> Remote:
    parts = urlsplit(url)
    if parts.query or parts.fragment or " " in url or "\\" in url:
        raise Refused("Give the address that you clone from, without a space, “?” or “#”.", field="url")
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if password == "x-oauth-basic" or (not password and len(user) >= _TOKEN_CHARACTERS):
        user, password = "", user
    host = (parts.hostname or "").encode("idna").decode()
    place = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
    return Remote(f"{parts.scheme}://{place}{parts.path.rstrip('/')}", user, password)


def checked_path(path: str) -> str:
    """Refuse a path in our data folder, which has the mirrors of other workspaces."""
    try:
        # Git also tries these endings.
        tried = [Path(path.rstrip("/") + ending).resolve() for ending in ("/", ".git", "/.git")]
    except (OSError, RuntimeError):
        raise Refused("That path cannot be read.", field="url") from None
    if any(each.is_relative_to(settings.DATA_DIR.resolve()) for each in tried):
        raise Refused("A repository cannot be inside AgentRQ's data folder.", field="url")
    return path


def transport_of(url: str) -> Transport:
    if url.startswith(("http://", "https://")):
        return "https" if url.startswith("https") else "http"
    return "file" if url.startswith(("/", "file://")) else "ssh"


def is_on_the_web(url: str) -> bool:
    return transport_of(url) in ("http", "https")


def origin_of(url: str) -> str:
    return "/".join(url.split("/")[:3]) if is_on_the_web(url) else ""


def guessed_host(url: str) -> Repository.Host:
    name = (urlsplit(url).hostname or "") if is_on_the_web(url) else ""
    if name == "github.com" or name.startswith("github.") or name.endswith(".ghe.com"):
        return Repository.Host.GITHUB
    return Repository.Host.GITEA if _GITEA_HOSTS.fullmatch(name) else Repository.Host.NONE


def is_refused_login(said: str) -> bool:
    return bool(re.search(r"could not read (Username|Password)|Authentication failed|error: 40[13]", said))


def explained(repository: Repository, said: str) -> str:
    """Put what git said of a remote in words that tell an admin what to do."""
    if is_refused_login(said) and repository.encrypted_token:
        whose = f"{repository.token_by_name}'s" if repository.token_by_name else "the"
        return f"The host refused {whose} token. Enter one that has not expired and has the rights for this."
    if is_refused_login(said):
        return "The host asks for a login. Check the address, and enter a token."
    if re.search(r"error: 30\d", said):
        return "The host redirects this address, which is not followed. Enter the one that you clone from."
    if "dubious ownership" in said:
        return "The folder belongs to another user than AgentRQ's. Change its owner, or use SSH or HTTPS."
    if re.search(r"repository.* not found|does not appear to be a git repo|is this a git repo", said, re.I):
        return "No repository was found there. Check the address, and that the token may read it."
    return said
