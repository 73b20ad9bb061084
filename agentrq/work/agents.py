"""The coding agents that `--agent` names, and what a person must run to make each work."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from agentrq.work.errors import Fatal

GET_NODE = "Install it from nodejs.org, or run `nvm install 22`."


@dataclass(frozen=True)
class KnownAgent:
    title: str
    command: tuple[str, ...]
    package: str
    oldest_node: int
    # The mode in which it asks before it changes anything. Left alone, some decide for themselves.
    asking_mode: str
    login: str

    @property
    def install_advice(self) -> str:
        return f"Install it with `npm install -g {self.package}`."

    def check_installed(self) -> None:
        if not shutil.which(self.command[0]):
            node = "" if shutil.which("npm") else f" That needs Node {self.oldest_node} or later. {GET_NODE}"
            missing = f"{self.command[0]}, which runs {self.title}, was not found."
            raise Fatal(f"{missing} {self.install_advice}{node}")

    def node_problem(self) -> str:
        """Say what is wrong with the Node that would run it, if anything. Some builds need none."""
        with Path(shutil.which(self.command[0]) or "").open("rb") as program:
            if not re.match(rb"#!.*\bnode\b", program.readline(200)):
                return ""
        needs = f"{self.command[0]} needs Node {self.oldest_node} or later"
        try:
            printed = subprocess.run(["node", "--version"], capture_output=True, timeout=30).stdout
        except (OSError, subprocess.TimeoutExpired):
            return f"{needs}, and none was found. {GET_NODE}"
        found = re.match(rb"v(\d+)", printed)
        if found and (major := int(found[1])) < self.oldest_node:
            return f"{needs}, and this is Node {major}. {GET_NODE}"
        return ""


AGENTS = {
    "claude": KnownAgent(
        "Claude Code",
        ("claude-agent-acp",),
        "@agentclientprotocol/claude-agent-acp",
        oldest_node=22,
        asking_mode="default",
        login="Run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY",
    ),
    "codex": KnownAgent(
        "Codex",
        ("codex-acp",),
        "@agentclientprotocol/codex-acp",
        oldest_node=20,
        asking_mode="read-only",
        login="Run `codex-acp cli login`",
    ),
    "gemini": KnownAgent(
        "Gemini CLI",
        ("gemini", "--acp"),
        "@google/gemini-cli",
        oldest_node=20,
        asking_mode="default",
        login="Run `gemini` once and sign in, or set GEMINI_API_KEY",
    ),
}


def agent_called(name: str) -> KnownAgent | None:
    """Recognise one by the name that it gives in the handshake, however it was started."""
    return next((agent for agent in AGENTS.values() if name.endswith(agent.package.split("/")[1])), None)
