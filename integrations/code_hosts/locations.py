"""Finds a repository's API from the address by which it is cloned."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from foundation.errors import Refused
from tasks.code.models import Repository

_PATH = re.compile(r"(.*?)/([\w.-]+/[\w.-]+?)(?:\.git)?/*", re.ASCII)
_GITHUB = ("github.com", "www.github.com")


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
    parts = urlsplit(repository.url)
    path = _PATH.fullmatch(parts.path)
    if not (path and parts.hostname):
        raise Refused(
            "The repository's address does not name a code host, an owner and a repository, "
            "as https://github.com/acme/shop.git does.",
            field="url",
        )
    host, origin = parts.hostname, f"{parts.scheme}://{parts.netloc}"
    if repository.host == Repository.Host.GITEA:
        api = f"{origin}{path[1]}/api/v1"
    elif host in _GITHUB:
        api = "https://api.github.com"
    elif host.endswith(".ghe.com"):
        api = f"https://api.{host}"
    else:
        api = f"{origin}/api/v3"
    return Location(api, path[2])
