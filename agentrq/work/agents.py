"""The coding agents that `--agent` names: what each needs to work, and how it tells of a usage limit."""

import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from agentrq.work.errors import Fatal, UsageLimit
from foundation.text import one_line
from tasks.external.protocol import LONGEST_WAIT_SECONDS

GET_NODE = "Install it from nodejs.org, or run `nvm install 22`."
LONGEST_MESSAGE = 500

_KIND = r"(?:(?:\d+-hour|session|daily|weekly|monthly|usage|spend|opus|sonnet) ){0,3}"
_OPENING = re.compile(
    r"\W{0,4}(?:(?:api )?error:? )?(?:"
    rf"you(?:'ve| have) (?:hit|reached) your {_KIND}limit(?: for [\w.-]+\w)?"
    rf"|(?:claude (?:ai )?)?(?!limit){_KIND}limit reached(?: for [\w.-]+\w)?"
    r"|you're out of (?:extra usage|usage credits)"
    r"|you have exhausted your (?:daily quota|capacity) on this model"
    r"|your workspace is out of credits|credit balance is too low|quota exceeded"
    r")\W{0,2}",
    re.I,
)
# Words such as "Quota exceeded" alone could as well be a label or a translation that was asked for.
_ENOUGH_ALONE = re.compile(r"\b(?:your?|usage|credit|error)\b", re.I)
# How the sentences begin that the agents add to it.
_ADVICE = re.compile(
    r"(?:resets|your (?:limit|quota) will reset|access resets|try again|upgrade to|visit http|run /|/[a-z]"
    r"|to get more access|to continue using|switch (?:to another )?model|see usage|add credits"
    r"|check your plan and billing|ask your workspace owner|\d{10}$)",
    re.I,
)
_BREAK = re.compile(r"\s*[·∙•|\n]\s*|(?<=[.!])\s+")
_DURATION = re.compile(r"(\d{1,6}) ?(d|h|m|s)(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])", re.I)
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_CLOCK = re.compile(
    r"(?:resets?|try again)(?: at)? (1[0-2]|0?[1-9])(?::([0-5]\d))? ?([ap])m(?: \(([\w/+-]{1,40})\))?", re.I
)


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


def limit_in_answer(text: str) -> UsageLimit | None:
    """Find a limit's message that is the whole text. One sentence of any other kind makes it an answer."""
    if len(text) > LONGEST_MESSAGE:
        return None
    opening, *rest = _sentences(text) or [""]
    if not rest and not _ENOUGH_ALONE.search(opening):
        return None
    is_limit = _OPENING.fullmatch(opening) and all(_ADVICE.match(s) or _OPENING.fullmatch(s) for s in rest)
    return usage_limit(text) if is_limit else None


def limit_in_error(text: str) -> UsageLimit | None:
    """Find a limit's message in the last lines of an agent that has failed."""
    for line in reversed(text.strip().splitlines()[-3:]):
        if any(_OPENING.fullmatch(sentence.rpartition(": ")[2]) for sentence in _sentences(line)[:1]):
            return usage_limit(line)
    return None


def usage_limit(message: str, resets_at: object = None) -> UsageLimit:
    """Make the error for a usage limit. `resets_at` is the time that the agent gave as data, if any."""
    now = datetime.now(UTC)
    end = _end_in(message, now)
    with suppress(ValueError):
        end = datetime.fromisoformat(str(resets_at)).astimezone(UTC)
    # A time that is already past would have the agent tried again at once, and again.
    seconds = min((end - now).total_seconds() + 1, LONGEST_WAIT_SECONDS) if end and end > now else None
    return UsageLimit(f"The agent is at its usage limit: “{one_line(message, LONGEST_MESSAGE)}”", seconds)


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _BREAK.split(text.replace("\u2019", "'").strip()) if sentence]


def _end_in(message: str, now: datetime) -> datetime | None:
    if stamp := re.search(r"\|(\d{10})\b", message):
        return datetime.fromtimestamp(int(stamp[1]), UTC)
    if after := re.search(r"(?:try again|resets?) (?:in|after) ([^.]+)", message, re.I):
        seconds = sum(int(count) * _SECONDS[unit.lower()] for count, unit in _DURATION.findall(after[1]))
        return now + timedelta(seconds=min(seconds, LONGEST_WAIT_SECONDS))
    if not (clock := _CLOCK.search(message)):
        return None
    try:
        local = now.astimezone(ZoneInfo(clock[4]) if clock[4] else None)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
    hour = int(clock[1]) % 12 + (12 if clock[3].lower() == "p" else 0)
    # The agents leave out the seconds.
    end = local.replace(hour=hour, minute=int(clock[2] or 0), second=59)
    # One that has only just passed is the end of this limit, and not tomorrow's.
    return end + timedelta(days=1) if end < local - timedelta(hours=1) else end
