"""A server that is reached through its REST API."""

import re
from dataclasses import replace
from typing import Any

import httpx2

from agentrq.cli.ask.server import Collection, Exit, Json, Post, Stop, Throttled, Unavailable, Unknown

_API = "/api/v1"
# A server of version 0.1.0 refuses these fields, and loses nothing without them.
_SINCE_FIRST_RELEASE = ("about", "mayAsk")
# Neither quotes what was given, which may hold a secret.
_BAD_URL = "The server's address must look like https://agentrq.example.com, with no password or ?token=."
_BAD_TOKEN = "AGENTRQ_TOKEN has characters that no token has. Copy it again."
_NO_TOKEN = "Set AGENTRQ_TOKEN. On the server, `agentrq token create --submit-only` makes one."


class RemoteServer:
    def __init__(self, address: str, token: str) -> None:
        self._address = _checked_address(address)
        if not re.fullmatch("[!-~]+", token):
            raise Stop(Exit.USAGE, _BAD_TOKEN if token else _NO_TOKEN)
        self._http = httpx2.Client(
            base_url=self._address + _API, headers={"Authorization": f"Bearer {token}"}
        )
        self._tag = ""
        self._last: Json = {}

    def post(self, post: Post, seconds: float) -> Json:
        path, headers = post.route.format(id=post.request_id), {"Idempotency-Key": post.key}
        response = self._send("POST", path, min(seconds, 120), json=post.body, headers=headers)
        match _json_in(response):
            case {"error": {"field": str(name)}} if name in _SINCE_FIRST_RELEASE and name in post.body:
                body = {key: value for key, value in post.body.items() if key not in _SINCE_FIRST_RELEASE}
                return self.post(replace(post, body=body), seconds)
            case {"id": str(), "outputId": str()} as verdict if response.is_success:
                return dict(verdict)
        return self._work_in(response)

    def read(self, collection: Collection, work_id: str, seconds: float) -> Json:
        headers = {"If-None-Match": self._tag} if self._tag else {}
        response = self._send("GET", f"{collection}/{work_id}", min(seconds, 30), headers=headers)
        if response.status_code != 304:
            self._last, self._tag = self._work_in(response), response.headers.get("ETag", "")
        return self._last

    def may_review(self, seconds: float) -> bool:
        # Of the tokens that can submit, only those that may give verdicts may list them.
        return self._send("GET", "verdicts?limit=1", min(seconds, 30)).is_success

    def why_idle(self) -> str:
        return ""

    def _send(self, method: str, path: str, seconds: float, **options: Any) -> httpx2.Response:
        try:
            response = self._http.request(method, path, timeout=seconds, **options)
        except httpx2.RequestError as error:
            message = f"Cannot reach {self._address} ({str(error) or type(error).__name__})."
            if "SSL" in str(error) and "EOF" not in str(error):
                raise Stop(Exit.UNREACHABLE, message) from None
            raise Unavailable(message) from None
        if response.status_code == 429:
            pause = response.headers.get("Retry-After", "")
            raise Throttled(max(int(pause), 1) if re.fullmatch("[0-9]{1,6}", pause) else 5)
        if response.status_code >= 500:
            raise Unavailable(f"{self._address} answers with HTTP {response.status_code}.")
        return response

    def _work_in(self, response: httpx2.Response) -> Json:
        match answer := _json_in(response):
            case {"id": str(), "url": str(), "outcome": _} if response.is_success:
                return dict(answer)
            case {"error": {"code": "unauthorized"}}:
                raise Stop(Exit.REFUSED, f"{self._address} does not know AGENTRQ_TOKEN, or it is revoked.")
            case {"error": {"code": "forbidden", "message": str(message)}}:
                raise Stop(Exit.REFUSED, f"{message} Set AGENTRQ_TOKEN to a submit-only token.")
            case {"error": {"code": "not_found", "message": str(message)}}:
                raise Unknown(message)
            case {"error": {"code": str(), "message": str(message)}}:
                raise Stop(Exit.REFUSED, message)
        if response.status_code == 413:
            raise Stop(Exit.REFUSED, f"This is too large for a proxy in front of {self._address} (HTTP 413).")
        cause = f"HTTP {response.status_code}"
        if target := response.headers.get("Location"):
            cause += f", redirecting to {target}"
        raise Stop(Exit.UNREACHABLE, f"{self._address} does not answer as AgentRQ does ({cause}).")


def _json_in(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _checked_address(address: str) -> str:
    try:
        url = httpx2.URL(address.strip())
        has_server = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535
    except (httpx2.InvalidURL, UnicodeError):
        raise Stop(Exit.USAGE, _BAD_URL) from None
    if not has_server or url.userinfo or url.query or url.fragment:
        raise Stop(Exit.USAGE, _BAD_URL)
    return str(url).rstrip("/").removesuffix(_API)
