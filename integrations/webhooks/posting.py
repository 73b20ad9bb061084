"""One signed POST, which ends within a fixed time whatever the receiver does."""

import asyncio
import time
from importlib.metadata import version

import httpx2
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from foundation.encryption import Unreadable, decrypt
from foundation.links import UNPROXIED, certificates
from foundation.text import one_line, storable
from integrations.models import Attempt, Delivery

SECONDS = 15
ANSWER_KEPT = 300


def post(delivery: Delivery) -> tuple[Attempt, int]:
    """The attempt, unsaved, and the seconds that the receiver asks us to wait."""
    attempt, started, retry_after = Attempt(delivery=delivery), time.monotonic(), ""
    try:
        url = decrypt(delivery.webhook.encrypted_url, "address")
        attempt.status, attempt.detail, retry_after = asyncio.run(
            _send(url, _headers(delivery), delivery.body)
        )
    except Unreadable as error:
        attempt.detail = str(error)
    except TimeoutError:
        attempt.detail = f"No answer came within {SECONDS} seconds."
    except (httpx2.ConnectError, httpx2.ProxyError) as error:
        attempt.detail = f"Could not connect ({one_line(str(error), 200) or type(error).__name__})."
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        attempt.detail = f"The exchange broke off ({type(error).__name__})."
    attempt.seconds = time.monotonic() - started
    return attempt, int(retry_after) if retry_after.isdecimal() and len(retry_after) < 10 else 0


def _headers(delivery: Delivery) -> dict[str, str]:
    now, signer = timezone.now(), Signer(decrypt(delivery.webhook.encrypted_secret, "signing secret"))
    return {
        "content-type": "application/json",
        "accept-encoding": "identity",
        "user-agent": f"AgentRQ/{version('agentrq')}",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(delivery.message_id, now, delivery.body),
    }


async def _send(url: str, headers: dict[str, str], body: str) -> tuple[int, str, str]:
    async with (
        asyncio.timeout(SECONDS),
        httpx2.AsyncClient(timeout=None, verify=certificates(), mounts=UNPROXIED) as client,
        client.stream("POST", url, headers=headers, content=body.encode()) as response,
    ):
        start = await anext(response.aiter_raw(), b"")
        said = one_line(storable(start[:ANSWER_KEPT].decode(errors="replace")), ANSWER_KEPT)
        return response.status_code, said, response.headers.get("retry-after", "")
