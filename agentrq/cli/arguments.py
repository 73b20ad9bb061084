"""The commands and their flags."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from foundation.text import did_you_mean

AddCommand = Callable[[str, str, str], ArgumentParser]


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # The start of a flag may be meant for another one, or come to fit two.
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse an unknown flag in the parser of its own command, which knows the right ones."""
        options, rest = super().parse_known_args(args, namespace)
        for flag in (each.partition("=")[0] for each in rest if each.startswith("--")):
            self.error(f"there is no flag “{flag}”.{did_you_mean(flag, self._option_string_actions)}")
        return options, rest

    def error(self, message: str) -> NoReturn:
        """Report a wrong argument without any token in it, since a service's errors go to a log."""
        super().error(re.sub(r"arq_[\w-]+", "[token]", message))


def parse(arguments: list[str]) -> dict[str, Any]:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments = ["serve", *arguments]
    parser = _Parser(
        prog="agentrq", description="A control room for AI agents. Without a command, runs `serve`."
    )
    parser.add_argument("--version", action="version", version=f"agentrq {version('agentrq')}")
    add = _commands_of(parser)
    _add_processes(add)
    _add_ask(add)
    _add_work(add)
    _add_import(add)
    _add_upkeep(add)
    _add_people(_commands_of(add("user", "", "manage people")))
    _add_tokens(_commands_of(add("token", "", "manage the tokens of outside agents")))
    if arguments[0] != "work":
        options = vars(parser.parse_args(arguments))
        return _kind_of_import(parser, options) if options["handler"] == "import" else options
    # Split by hand: argparse would also take a later "--" out of the command.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return _checked_work(parser, arguments[:end], arguments[end + 1 :])


def _checked_work(parser: ArgumentParser, flags: list[str], command: list[str]) -> dict[str, Any]:
    if not command and not any(flag.startswith(("--ag", "-h", "--help")) for flag in flags):
        parser.exit(2, "agentrq: name an agent, as in --agent claude, or give a command after --\n")
    options = vars(parser.parse_args(flags))
    if options["mode"] and not (options["agent"] or options["acp"]):
        parser.exit(2, "agentrq: --mode needs --agent or --acp\n")
    for name in ("base", "setup", "copy", "allow_tests", "worktrees"):
        if options["in_place"] and options[name]:
            parser.exit(2, f"agentrq: --{name.replace('_', '-')} is for worktrees, so not for --in-place\n")
    return options | {"command": command}


def _commands_of(parser: ArgumentParser) -> AddCommand:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, handler: str, purpose: str) -> ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(handler=handler)
        return command

    return add


def _add_processes(add: AddCommand) -> None:
    for name, purpose in (("serve", "run everything in one process"), ("web", "run the web server alone")):
        server = add(name, f"processes.{name}", purpose)
        server.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
        server.add_argument("--port", default=8000, type=_within(0, 65535), help="(default: %(default)s)")
    add("worker", "processes.worker", "run a Celery worker alone")
    add("beat", "processes.beat", "run the timer for the sweep alone")


def _add_ask(add: AddCommand) -> None:
    ask = add("ask", "ask", "submit a task or a request, and optionally wait for its result")
    ask.epilog = (
        "Exit status: 0 done, 2 usage, 3 refused, 4 unreachable, 5 rejected, 6 failed, "
        "7 cancelled or superseded, 8 timed out, 9 the supervisor has a question."
    )
    flag = ask.add_argument
    flag("text", nargs="?", default="", help="what you need; standard input is added to it")
    target = ask.add_mutually_exclusive_group().add_argument
    target("--workspace", metavar="NAME", help="an id, name or slug (default: the supervisor chooses)")
    target("--follow-up", metavar="ID", help="continue this finished task or request; its URL will do")
    target("--answer", metavar="ID", help="answer this request's question, with a number or a text")
    flag("--no-questions", action="store_true", help="let the supervisor guess, and never prompt")
    flag("--file", dest="files", metavar="PATH", type=Path, action="append", default=[], help="repeatable")
    flag("--no-stdin", action="store_true", help="do not read standard input")
    flag("--wait", choices=["output", "approved"], help="print the output when it is written, or approved")
    flag("--timeout", type=_within(1, 10**7), metavar="SECONDS", help="(default: none)")
    flag("--json", dest="as_json", action="store_true", help="print the whole task or request")
    flag("--title", default="", help="(default: the start of the text)")
    flag("--reference", default="", help="its name in another system, such as shop#12")
    flag("--source-url", default="", metavar="URL", help="a link that reviewers are shown")
    flag("--metadata", action="append", default=[], metavar="NAME=VALUE", help="or a JSON object; repeatable")
    flag("--supersede", action="store_true", help="cancel unfinished work with the same reference")
    flag("--url", help="a server elsewhere, with the token in AGENTRQ_TOKEN (default: AGENTRQ_URL)")


def _add_work(add: AddCommand) -> None:
    work = add("work", "work", "be a workspace's worker, with a coding agent or any command")
    work.usage = (
        "agentrq work URL [OPTIONS] --agent {claude,codex,gemini} [-- ARGUMENT...]\n"
        "       agentrq work URL [OPTIONS] [--acp] -- COMMAND..."
    )
    work.add_argument(
        "url", help="from the workspace's Connect tab; its token may be in AGENTRQ_TOKEN instead"
    )
    kind = work.add_mutually_exclusive_group()
    kind.add_argument("--agent", choices=("claude", "codex", "gemini"), help="the coding agent to drive")
    kind.add_argument("--acp", action="store_true", help="the command speaks the Agent Client Protocol")
    work.add_argument(
        "--mode", default="", help="one of the agent's modes (default: the one that asks first)"
    )
    work.add_argument("--folder", type=Path, default=Path(), help="where the command runs (default: here)")
    work.add_argument(
        "--timeout", type=_within(1, 10**7), default=3600, help="seconds (default: %(default)s)"
    )
    work.add_argument("--concurrency", type=_within(1, 200), default=1, help="tasks at once (default: 1)")
    flag = work.add_argument_group(
        "in a git repository, each task gets its own worktree and branch"
    ).add_argument
    flag("--in-place", action="store_true", help="work in the folder itself, and hand in no change")
    flag("--base", default="", metavar="BRANCH", help="where tasks start (default: the one checked out)")
    flag("--setup", default="", metavar="COMMAND", help="prepares each new worktree, such as 'npm ci'")
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    flag("--copy", metavar="PATH", help="an untracked file or folder, such as .env; repeatable", **repeatable)
    flag(
        "--allow-tests",
        metavar="COMMAND",
        help="run the workspace's test command if it is exactly this; repeatable",
        **repeatable,
    )
    flag("--worktrees", type=Path, metavar="DIR", help="(default: ~/.local/state/agentrq/worktrees)")


def _add_import(add: AddCommand) -> None:
    flag = add("import", "import", "make a task or a request of each row of a file").add_argument
    flag("file", type=Path, metavar="FILE", help="CSV, XLSX, XLS, ODS or JSON Lines, with title and brief")
    flag(
        "--workspace",
        dest="workspace_name",
        metavar="NAME",
        help="an id, name or slug (default: make requests)",
    )
    flag(
        "--column",
        dest="columns",
        action="append",
        default=[],
        metavar="FIELD=NAME",
        help="the column for title, brief, criteria, priority, reference or source_url; repeatable",
    )
    flag(
        "--header-row",
        dest="header_line",
        type=_within(1, 100),
        default=0,
        metavar="N",
        help="the line or row that names the columns (default: it is found)",
    )
    flag("--again", action="store_true", help="even if this file was imported before")
    flag("--examples", action="store_true", help="the rows are past work: a text, and maybe an output")
    flag("--encoding", default="", metavar="NAME", help="such as cp1250 (default: a guess)")
    flag("--dry-run", action="store_true", help="only print the rows, one JSON line each")


def _kind_of_import(parser: ArgumentParser, options: dict[str, Any]) -> dict[str, Any]:
    if options.pop("examples"):
        if options.pop("columns") or options.pop("again"):
            parser.error("--column and --again are not for --examples")
        return options | {"handler": "imports.import_past_work"}
    return options | {"handler": "tables.dry_run" if options.pop("dry_run") else "imports.import_work"}


def _add_upkeep(add: AddCommand) -> None:
    add("doctor", "commands.doctor", "check the installation, and say how to fix what is wrong")
    flag = add("backup", "commands.backup", "write all data to one file; AgentRQ may be running").add_argument
    flag("file", nargs="?", default=".", metavar="FILE", help="or a folder (default: here)")
    flag("--with-key", action="store_true", help="include the secret key, which stored secrets need")
    flag = add("restore", "commands.restore", "load a backup into SQLite or PostgreSQL").add_argument
    flag("file", type=Path, metavar="FILE")
    flag("--replace", action="store_true", help="back up the data that is there, and replace it")
    flag = add("prune", "commands.prune", "remove prompts and tool calls from old transcripts").add_argument
    flag(
        "--older-than",
        dest="days",
        type=_within(0, 36_500),
        required=True,
        help="days since the task ended; outputs, verdicts, messages, files and memory stay",
    )
    flag("--dry-run", action="store_true", help="only say how much would go")


def _add_people(add: AddCommand) -> None:
    add("list", "commands.list_people", "list everybody, with their roles")
    invite = add("invite", "commands.invite_person", "add a person, and print their invitation link")
    invite.add_argument("username")
    invite.add_argument("--role", choices=["viewer", "reviewer", "admin"], default="reviewer")
    invite.add_argument(
        "--workspace",
        action="append",
        default=[],
        dest="workspace_names",
        metavar="NAME",
        help="limit them to it; repeatable",
    )
    reset = add("reset-password", "commands.reset_password", "print a link that sets a new password")
    reset.add_argument("username")
    reset.add_argument("--stdin", action="store_true", help="set the password from standard input instead")


def _add_tokens(add: AddCommand) -> None:
    create = add("create", "commands.make_token", "make a token, and print it alone")
    tier = create.add_mutually_exclusive_group()
    tier.add_argument("--supervisor", action="store_true", help="for /mcp")
    tier.add_argument(
        "--workspace", dest="workspace_name", metavar="NAME", help="an id, name or slug; for its worker"
    )
    create.add_argument(
        "--name", default="agent", help="what its acts are shown under (default: %(default)s)"
    )
    create.add_argument("--read-only", action="store_true", help="a supervisor that can change nothing")
    create.add_argument(
        "--submit-only",
        action="store_true",
        help="for CI: submits over REST and reads what it submitted; --workspace limits it to one",
    )
    add("list", "commands.list_tokens", "list the tokens that are in force")
    add("revoke", "commands.end_token", "end a token, and its open streams").add_argument(
        "token_id", metavar="ID"
    )


def _within(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return number
