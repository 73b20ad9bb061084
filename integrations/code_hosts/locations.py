"""Finds a repository's API from the address by which it is cloned."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from foundation.errors import Refused
from tasks.code.models import Repository

_SCP = re.compile(r"(?:[^@/:]+@)?(\[[^\]/]+\]|[^@/:]+):(?!//)(.*)")
_PATH = re.compile(r"(.*?)/([\w.-]+/[\w.-]+?)(?:\.git)?/*", re.ASCII)
_GITHUB = ("github.com", "www.github.com", "ssh.github.com")


@dataclass(frozen=True)
class Location:
    api: str
    # Such as "acme/shop".
    name: str

    @property
    def key(self) -> str:
        """The same however the repository's address is written."""
        return f"{self.api.partition('://')[2]}/{self.name}".lower()


def locate(repository: Repository) -> Location:
    scp = _SCP.fullmatch(repository.url)
    parts = urlsplit(f"ssh://{scp[1]}/{scp[2].lstrip('/')}" if scp else repository.url)
    path = _PATH.fullmatch(parts.path)
    if not (path and parts.hostname and parts.scheme in ("http", "https", "ssh")):
        raise Refused(
            "The repository's address does not name a code host, an owner and a repository, "
            "as https://github.com/acme/shop.git does.",
            field="url",
        )
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    # The port of ssh is not that of the API.
    origin = f"https://{host}" if parts.scheme == "ssh" else f"{parts.scheme}://{parts.netloc.split('@')[-1]}"
    if repository.host == Repository.Host.GITEA:
        api = f"{origin}{path[1]}/api/v1"
    elif host in _GITHUB:
        api = "https://api.github.com"
    elif host.endswith(".ghe.com"):
        api = f"https://api.{host}"
    else:
        api = f"{origin}/api/v3"
    return Location(api, path[2])
