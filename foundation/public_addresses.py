"""Keeps a request that somebody steers away from this host and its private networks."""

import ipaddress
import socket

from foundation.errors import Refused
from foundation.text import one_line

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def public_address(host: str) -> str:
    """Connect to this very address, since a second look-up could give another."""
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
