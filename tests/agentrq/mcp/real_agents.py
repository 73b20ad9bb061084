"""The real Claude Code, Codex and Gemini CLI, shut in with an empty home folder and a scripted model."""

import json
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.agentrq.mcp.npm import installed
from tests.model_server import Chunks, ModelServer, Reply, _Handler

SOURCES = Path(__file__).with_name("coding_agents")
# For each program: the folder of its lock file, and its script under `node_modules`.
PROGRAMS = {
    "claude": ("claude", "@anthropic-ai/claude-code/cli-wrapper.cjs"),
    "claude-agent-acp": ("claude-agent-acp", ".bin/claude-agent-acp"),
    "codex": ("codex", ".bin/codex"),
    "codex-acp": ("codex", ".bin/codex-acp"),
    "gemini": ("gemini", ".bin/gemini"),
}
CODEX_SETTINGS = """
model = "gpt-5.5"
model_provider = "scripted"
[model_providers.scripted]
name = "Scripted"
base_url = "{url}"
wire_api = "responses"
"""
UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
# Runs in a new network namespace. It brings loopback up, hands out a socket that listens there, and stays.
KEEPER = """
import fcntl, socket, struct
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


class AgentModel(ModelServer):
    """Keeps its script for the agent's own loop, and also speaks Gemini's API."""

    def __init__(self, listener):
        super().__init__()
        self._http.socket.close()
        self._http.socket, self._http.RequestHandlerClass = listener, _GeminiToo
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.side_calls = self.origin + self.prefix, 0

    def reply_to(self, body, headers, api):
        if body.get("tools"):
            return super().reply_to(body, headers, api)
        # The agents also make calls on the side, as for a title.
        self.side_calls += 1
        return "A title"

    @property
    def last_request(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)


class _GeminiToo(_Handler):
    def do_POST(self):  # noqa: N802
        if ":streamGenerateContent" not in self.path:
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.owner.reply_to(body, {}, "gemini")
        reply = Reply(reply) if isinstance(reply, str) else reply
        calls = [{"functionCall": {"name": name, "args": given}} for name, given in reply.tool_calls]
        content = {"role": "model", "parts": [{"text": reply.text}, *calls]}
        usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), reply.usage, strict=True))
        answer = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
        return self._send(Chunks([answer]))


@contextmanager
def real_agent(name, folder, *, is_logged_in=True):
    """Put the program in `folder / "bin"`, and yield its model."""
    source, script = PROGRAMS[name]
    node, packages = installed(SOURCES / source)
    home = folder / "home"
    for each in (home / ".codex", folder / "bin", folder / "temporary"):
        each.mkdir(parents=True)
    with _closed_network() as (listener, enter), AgentModel(listener) as model:
        variables = {
            "HOME": home,
            "TMPDIR": folder / "temporary",
            "PATH": f"{Path(node).parent}:/usr/bin:/bin",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "ANTHROPIC_BASE_URL": model.origin,
        }
        if is_logged_in:
            variables |= {"ANTHROPIC_API_KEY": "made-up", "GEMINI_API_KEY": "made-up"}
            variables |= {"GOOGLE_GEMINI_BASE_URL": model.origin, "GEMINI_MODEL": "gemini-2.5-pro"}
            (home / ".codex" / "config.toml").write_text(CODEX_SETTINGS.format(url=model.url))
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [*enter, "env", "-i", *settings, str(node), str(packages / "node_modules" / script)]
        launcher = folder / "bin" / name
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        launcher.chmod(0o755)
        yield model


@contextmanager
def _closed_network():
    """Yield a listening socket, and the words that put a command where it can reach nothing else."""
    if shutil.which("unshare") and shutil.which("nsenter"):
        ours, theirs = socket.socketpair()
        with subprocess.Popen([*UNSHARE, sys.executable, "-c", KEEPER], stdin=theirs) as keeper, ours:
            theirs.close()
            if received := socket.recv_fds(ours, 1, 1)[1]:
                enter = ["nsenter", f"--target={keeper.pid}", "--user", "--net", "--preserve-credentials"]
                yield socket.socket(fileno=received[0]), enter
                return
    # This system allows no namespace.
    yield socket.create_server(("127.0.0.1", 0)), []
