"""A workspace's URL, with its token taken out."""

import re
from dataclasses import dataclass, field

import httpx2

from agentrq.work.errors import Fatal

# It does not quote the URL, which may hold a token anywhere.
BAD_URL = (
    "The URL must look like http://HOST:PORT/mcp/WORKSPACE_ID. Copy it from the workspace's Connect tab."
)


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, fallback_token: str) -> "Address":
        url = _workspace_url(text)
        token = (url.params.get("token") or fallback_token).strip()
        if not token:
            raise Fatal("There is no token. Set AGENTRQ_TOKEN, or add ?token=... to the URL.")
        if not re.fullmatch("[!-~]+", token):
            raise Fatal("The token has characters that no token has. Copy it again.")
        return cls(str(url.copy_with(userinfo=b"", query=None, fragment=None)), token)


def _workspace_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        has_server = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535
    except (httpx2.InvalidURL, UnicodeError):
        raise Fatal(BAD_URL) from None
    if not has_server or not re.search("/mcp/[0-9A-Za-z]{11}/?$", url.path):
        raise Fatal(BAD_URL)
    return url
