"""Checks web addresses that we are given, and writes our own."""

import ipaddress
import socket
import ssl
from functools import cache
from urllib.parse import urlsplit

import httpx2
from django.conf import settings

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.text import one_line

# A proxy named in the environment cannot reach this computer's own servers.
UNPROXIED = dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"])
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def checked_link(url: str, field: str) -> str:
    """Refuse an address that is not http or https, so that it is safe as a link in a page."""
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
    """Load the certificates once, since that takes longer than most requests."""
    return httpx2.create_ssl_context()


def public_address(host: str) -> str:
    """Resolve a host, and refuse a private one. Connect to this very address: a second look-up may differ."""
    try:
        found = [str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        raise Refused(f"The host {one_line(host, 100)} was not found.") from None
    if not all(_is_public(ipaddress.ip_address(each)) for each in found):
        raise Refused(f"The host {one_line(host, 100)} has a private address, which is not allowed.")
    # IPv4 first, since many hosts have no route to the other.
    return min(found, key=lambda address: ":" in address)


def _is_public(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


def public_url(origin: str, path: str) -> str:
    """Write an address to hand out. The `origin` by which the caller came serves unless one is configured."""
    return (settings.PUBLIC_URL or origin.rstrip("/")) + path


def mcp_url(origin: str, workspace_id: str | None) -> str:
    return public_url(origin, f"/mcp/{workspace_id}" if workspace_id else "/mcp")
