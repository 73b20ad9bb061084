"""Fetches public web pages and reads them as text."""

import asyncio
import zlib
from dataclasses import dataclass
from importlib.metadata import version

import httpx2

from foundation.addresses import certificates, checked_link, public_address
from foundation.errors import Refused
from foundation.files.decoding import decode_labelled
from foundation.files.kinds import Kind, kind_of
from foundation.files.reader import Document, read_document
from foundation.text import one_line, storable

SECONDS = 30
BYTES = 10_000_000
REDIRECTS = 5
TOO_LARGE = f"The page is larger than {BYTES // 10**6} MB."


@dataclass(frozen=True)
class Page:
    # Where the redirects ended.
    url: str
    text: str
    note: str = ""


def fetch(url: str) -> Page:
    # Imported late, or every process would load lxml when it starts.
    from foundation.files.formats.html import text_of_html

    try:
        final, response, content = asyncio.run(_follow(url))
    except TimeoutError:
        raise Refused(f"The page did not arrive within {SECONDS} seconds.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error, UnicodeError) as error:
        raise Refused(
            f"The page could not be fetched ({one_line(str(error), 200) or type(error).__name__})."
        ) from None
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_html = media_type in ("text/html", "application/xhtml+xml")
    if media_type.startswith("text/") and kind_of("", content) == Kind.TEXT:
        document = Document(Kind.TEXT, decode_labelled(content, response.charset_encoding))
    else:
        document = read_document("The page", content)
    if document.kind in (Kind.IMAGE, Kind.OTHER):
        raise Refused(
            document.note or f"It is {one_line(media_type, 60) or 'a file'}, which has no text to read."
        )
    text = text_of_html(document.text, final) if is_html and document.kind == Kind.TEXT else document.text
    return Page(final, storable(text), document.note)


async def _follow(url: str) -> tuple[str, httpx2.Response, bytes]:
    async with asyncio.timeout(SECONDS):
        for _ in range(REDIRECTS + 1):
            target = httpx2.URL(checked_link(url, "url"))
            response, content = await _get(target)
            if not response.has_redirect_location:
                return url, response, content
            url = str(target.join(response.headers["location"]))
    raise Refused(f"The page redirects more than {REDIRECTS} times.")


async def _get(target: httpx2.URL) -> tuple[httpx2.Response, bytes]:
    """Make one hop. Its host is resolved and checked, and the connection goes to that very address."""
    if target.userinfo:
        raise Refused("An address with a user name or a password is not fetched.")
    host = target.raw_host.decode()
    pinned = target.copy_with(host=await asyncio.to_thread(public_address, host))
    headers = {
        "host": target.netloc.decode(),
        "accept-encoding": "gzip",
        "user-agent": f"AgentRQ/{version('agentrq')}",
    }
    # Without the environment's proxy, which would do the connecting, and without its stored logins.
    async with (
        httpx2.AsyncClient(timeout=None, verify=certificates(), trust_env=False) as client,
        client.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as response,
    ):
        if response.has_redirect_location:
            return response, b""
        if not response.is_success:
            raise Refused(f"The server answered {response.status_code}.")
        return response, await _body(response)


async def _body(response: httpx2.Response) -> bytes:
    """Read a response and unpack it here, where its size can be bounded."""
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        if len(content) > BYTES:
            raise Refused(TOO_LARGE)
    if response.headers.get("content-encoding", "").lower() == "gzip":
        content[:] = zlib.decompressobj(wbits=31).decompress(content, BYTES + 1)
    if len(content) > BYTES:
        raise Refused(TOO_LARGE)
    return bytes(content)
