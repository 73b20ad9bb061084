"""Lets a command that shares only the database tell whether a server is running, and at what address."""

from contextlib import ExitStack

from django.db.models.functions import Now

from foundation.database.leases import from_now, lease_end, leased
from integrations.models import Presence

_FORGOTTEN_AFTER = 7 * 24 * 3600
_until_exit = ExitStack()


def stay_present(address: str = "") -> None:
    """Record this process as running for as long as it lives. A worker has no address."""
    Presence.objects.filter(lease_until__lt=from_now(-_FORGOTTEN_AFTER)).delete()
    row = Presence.objects.filter(pk=Presence.objects.create(address=address, lease_until=lease_end()).pk)
    _until_exit.enter_context(leased(row, "lease_until"))


def why_idle() -> str:
    if Presence.objects.filter(address="", lease_until__gt=Now()).exists():
        return ""
    return "No AgentRQ server is running on this database, so the work waits until you start `agentrq`."


def web_address() -> str:
    """Return the address of the web server that was seen last, or nothing."""
    last = Presence.objects.exclude(address="").order_by("-lease_until").first()
    return last.address if last else ""
