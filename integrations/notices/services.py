"""The services that Apprise speaks to. It is imported late, since it loads a module for each."""

from foundation.errors import Refused
from foundation.text import one_line, storable

SECONDS = 30


def service_at(url: str) -> str:
    """Its name, which gives away nothing of the address."""
    from apprise import Apprise

    service = Apprise.instantiate(url.strip())
    if service is None:
        raise Refused(
            "That is not an address of a service that notices can go to, or a part of it is missing.",
            field="url",
        )
    return str(service.service_name)


def send(url: str, title: str, body: str) -> str:
    """Returns what went wrong, if anything did."""
    from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode

    # Without Apprise's own pictures, which a chat service would fetch from a third party.
    asset = AppriseAsset(
        app_id="AgentRQ",
        app_desc="AgentRQ",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
    )
    sender = Apprise(url, asset=asset)
    # A service such as Discord refuses a long message, and would refuse every retry of it.
    for service in sender:
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.SPLIT
    with sender.notify(body, title, body_format=NotifyFormat.TEXT, timeout=SECONDS) as result:
        if result:
            return ""
        reasons = " ".join(entry.message for entry in result.logs())
    return one_line(storable(reasons), 300) or "The service did not take the notice."
