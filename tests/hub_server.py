"""A stand-in for the Hugging Face hub on loopback: it lists repositories and sends their files."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

_LISTING = re.compile(r"/api/models/([^/]+/[^/]+)/tree/[^/]+")
_SUMMARY = re.compile(r"/api/models/([^/]+/[^/]+)/revision/[^/]+")
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/[^/]+/(.+)")


class Hub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories: dict[str, dict[str, bytes]] = {}
        # A status and an X-Error-Code, for every request about that repository.
        self.refusals: dict[str, tuple[int, str]] = {}
        self.commit = "a" * 40
        self.requests: list[str] = []
        self.downloads: list[str] = []
        # While this is clear, each download stalls half-way.
        self.flowing = threading.Event()
        self.flowing.set()

    def switch_off(self) -> None:
        self.flowing.set()
        self.shutdown()
        self.server_close()


@contextmanager
def fake_hub(cache: Path) -> Iterator[Hub]:
    """Points huggingface_hub at a new hub and an empty cache."""
    hub = Hub()
    threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
    overrides = {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(cache),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "DOWNLOAD_CHUNK_SIZE": 100,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in overrides.items():
            patch.setattr(constants, name, value)
        try:
            yield hub
        finally:
            hub.switch_off()


class _Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(path)
        match = _SUMMARY.fullmatch(path) or _LISTING.fullmatch(path) or _FILE.fullmatch(path)
        name = match[1] if match else ""
        files = self.server.repositories.get(name)
        if match is None or files is None or name in self.server.refusals:
            self._refuse(*self.server.refusals.get(name, (401, "RepoNotFound")))
        elif match.re is _SUMMARY:
            self._send(200, json.dumps({"id": name}).encode())
        elif match.re is _LISTING:
            entries = [{"type": "file", "path": file, "size": len(files[file]), "oid": "0"} for file in files]
            self._send(200, json.dumps(entries).encode())
        elif match[2] in files:
            self._send_file(match[2], files[match[2]])
        else:
            self._refuse(404, "EntryNotFound")

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _refuse(self, status: int, code: str) -> None:
        self._send(status, b"", {"X-Error-Code": code})

    def _send_file(self, name: str, content: bytes) -> None:
        if self.command == "GET":
            self.server.downloads.append(name)
        headers = {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": self.server.commit}
        self._send(200, content, headers, may_stall=True)

    def _send(
        self, status: int, body: bytes, headers: dict[str, str] | None = None, may_stall: bool = False
    ) -> None:
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2])
                if may_stall:
                    self.server.flowing.wait(30)
                self.wfile.write(body[len(body) // 2 :])
