"""A bare MCP client, which shows exactly what is on the wire."""

import itertools
import json
import queue
import socket
import threading
from contextlib import suppress

import httpx2

from tests.services import eventually

CHANNEL = "notifications/claude/channel"
HEADERS = {"Accept": "application/json, text/event-stream"}


class Failed(Exception):
    """A tool answered with isError."""


class Wire:
    """One MCP session, spoken as the gateways speak it."""

    def __init__(self, url, *, client_name="test", handshake=True):
        self.url, self.headers, self.pushes = url, dict(HEADERS), queue.Queue()
        self.client_name = client_name
        self._http = httpx2.Client(timeout=90, verify=False, trust_env=False)
        self._ids, self._socket, self.stream_ended = itertools.count(1), None, threading.Event()
        if handshake:
            params = {
                "protocolVersion": "2025-11-25",
                "capabilities": {},
                "clientInfo": {"name": client_name, "version": "1"},
            }
            response = self.post({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
            self.hello = response.json()["result"]
            self.headers |= {
                "Mcp-Session-Id": response.headers["Mcp-Session-Id"],
                "MCP-Protocol-Version": "2025-11-25",
            }
            assert self.notify("notifications/initialized").status_code == 202

    def post(self, message, **headers):
        return self._http.post(self.url, json=message, headers=self.headers | headers)

    def send(self, body):
        return self._http.post(
            self.url, content=body, headers=self.headers | {"Content-Type": "application/json"}
        )

    def notify(self, method, **params):
        return self.post({"jsonrpc": "2.0", "method": method, "params": params})

    def request(self, method, **params):
        return self.post({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}).json()

    def result(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)["result"]

    def text(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        (block,) = result["content"]
        if result.get("isError"):
            raise Failed(block["text"])
        return block["text"]

    def data(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def next_task(self, **arguments):
        return self.result("getTask", **arguments)["structuredContent"].get("task")

    def start_next(self):
        task_id = self.next_task(waitSeconds=60)["id"]
        self.text("updateTaskStatus", taskId=task_id, status="ongoing")
        return task_id

    def ask_permission(self, request_id="r1", tool_name="Bash", input_preview="rm -r build", **more):
        params = {"request_id": request_id, "tool_name": tool_name, "input_preview": input_preview, **more}
        assert (
            self.notify(f"{CHANNEL}/permission_request", description="Run a command", **params).status_code
            == 202
        )

    def listen(self):
        self._socket = None
        self.stream_ended.clear()
        threading.Thread(target=self._read_stream, daemon=True).start()
        eventually(lambda: self._socket)
        return self

    def push(self):
        """The next notification, as its method's ending and its parameters."""
        message = self.pushes.get(timeout=60)
        return message["method"].removeprefix(CHANNEL), message["params"]

    def hang_up(self):
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def end_session(self):
        return self._http.delete(self.url, headers=self.headers)

    def close(self):
        self.hang_up()
        self._http.close()

    def _read_stream(self):
        with suppress(httpx2.HTTPError), self._http.stream("GET", self.url, headers=self.headers) as response:
            for line in response.iter_lines():
                self._socket = response.extensions["network_stream"].get_extra_info("socket")
                if line.startswith("data:"):
                    self.pushes.put(json.loads(line[5:]))
        self.stream_ended.set()
