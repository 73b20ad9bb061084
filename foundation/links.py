"""Web addresses that people and programs give us."""

import ssl
from functools import cache
from urllib.parse import urlsplit

import httpx2

from foundation import limits
from foundation.errors import Refused, checked_text

# A proxy named in the environment cannot reach this computer's own servers.
UNPROXIED = dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"])


def checked_link(url: str, field: str) -> str:
    """Only http and https, so that it is safe as a link in a page."""
    try:
        url = checked_text(url, "address", limits.URL)
    except Refused as refusal:
        raise Refused(str(refusal), field=field) from None
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        is_usable = parts.scheme in ("http", "https") and host and b" " not in host and parts.port != 0
    except ValueError:
        is_usable = False
    if not (is_usable and url.isprintable()):
        raise Refused("The address is not valid. Write it like https://example.com/page.", field=field)
    return url


@cache
def certificates() -> ssl.SSLContext:
    """Loading them takes longer than most requests."""
    return httpx2.create_ssl_context()
