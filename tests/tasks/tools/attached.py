"""Attaches the test server, as a command or on loopback, and reads what reached it."""

import json
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tasks.jobs import list_tools
from tests.model_server import Reply
from tests.tasks.tools import server


def command_for(*arguments):
    return shlex.join([sys.executable, "-I", "-S", server.__file__, *map(str, arguments)])


def attach(admin, workspace, name="desk", **fields):
    path = f"/workspaces/{workspace.id}/tools/servers/new/"
    admin.create(path, **{"name": name, "timeout_seconds": 60} | fields)
    list_tools()
    return workspace.tool_servers.get(name=name)


def choose(admin, workspace, mode, *names):
    response = admin.client.post(f"/workspaces/{workspace.id}/tools/modes/", {"mode": mode, "tool": names})
    assert response["Location"].endswith("/tools/")


def calls(*pairs):
    return Reply(tool_calls=[(f"desk__{name}", {"text": text}) for name, text in pairs])


def offered(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}


def results(model):
    return [turn["content"] for turn in model.requests[-1]["messages"] if turn["role"] == "tool"]


def received(journal, key="text"):
    return [json.loads(line)[key] for line in journal.read_text().splitlines()] if journal.exists() else []


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@contextmanager
def on_loopback(journal, serving=server.Server):
    """Each session has a server of its own. `status` makes it refuse every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            http.seen.append((self.path, self.headers["Authorization"]))
            session = self.headers["Mcp-Session-Id"] or str(len(http.seen))
            answering = http.sessions.setdefault(session, serving(journal))
            body = answering.answer(message).encode() if "id" in message and not http.status else b""
            self.send_response(http.status or (200 if body else 202))
            self.send_header("Content-Type", "application/json")
            self.send_header("Mcp-Session-Id", session)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)

        def do_DELETE(self):
            del http.sessions[self.headers["Mcp-Session-Id"]]
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.url, http.seen, http.sessions = f"http://127.0.0.1:{http.server_port}/mcp", [], {}
        http.status = 0
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()
