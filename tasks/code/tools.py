"""The built-in agent's tools for its workspace's repository."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice

from foundation import limits
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.text import storable
from tasks.code import workbench
from tasks.code.drafts import Draft
from tasks.code.models import Edit
from tasks.code.search import matches
from tasks.code.sources import Source
from tasks.code.trees import FILE, FOLDER, LINK, SUBMODULE, Entry, Tree, checked_path
from tasks.tools.base import BuiltIn, Offer, ToolContext

READ_CODE = "read_code"
# With room for the line that says how to go on, so that a page is not cut a second time.
PAGE_CHARACTERS = limits.TOOL_RESULT_PART - 500
LOCAL_PAGE_CHARACTERS = 6_000
FILES_A_PAGE, MATCHES_A_PAGE, LINES_A_PAGE = 300, 100, 1_000
MOST_SKIPPED = 100_000
LONGEST_LINE = 2_000
_SIGNS = {FOLDER: "/", LINK: " (link)", SUBMODULE: " (submodule)"}
_HOW = {"A": "added", "D": "deleted"}

_TEXT: Json = {"type": "string"}
_WORDS: Json = {"type": "string", "minLength": 1}
_FLAG: Json = {"type": "boolean"}
_PLACE: Json = {"type": "string", "description": "A folder, a file, or a pattern such as src/*.py."}
_START: Json = {"type": "integer", "minimum": 0, "maximum": MOST_SKIPPED, "description": "How many to skip."}
_LINE: Json = {"type": "integer", "minimum": 1}


def _list(draft: Draft, arguments: Json, room: int) -> str:
    place, start = _place(arguments), int(arguments.get("start", 0))
    names: Iterable[str]
    if arguments.get("changed"):
        changed = draft.changed(draft.start.base)
        names = (f"{path} ({_HOW.get(how, 'changed')})" for how, path in changed if _is_in(path, place))
    elif "*" in place:
        folder = place.partition("*")[0].rpartition("/")[0]
        names = (_name(each) for each in draft.tree.files(folder) if _is_in(each.path, place))
    else:
        some = list(islice(draft.tree.files(place), FILES_A_PAGE + 1))
        names = map(_name, draft.tree.children(place) if len(some) > FILES_A_PAGE else some)
    return _page(islice(names, start, None), start, FILES_A_PAGE, room) or "There are no such files."


def _search(draft: Draft, arguments: Json, room: int) -> str:
    start = int(arguments.get("start", 0))
    found = matches(
        draft.tree,
        storable(arguments["pattern"]),
        path=_place(arguments),
        ignores_case=arguments.get("ignore_case", False),
        # Anybody may open a pull request, and a small one can unfold into more files than a disk holds.
        may_export=not draft.start.review_ref,
    )
    with closing(found):
        lines = (f"{each.path}:{each.line}: {each.text}" for each in islice(found, start, None))
        return _page(lines, start, MATCHES_A_PAGE, room) or "Nothing matches."


def _read(draft: Draft, arguments: Json, room: int) -> str:
    entry = _existing(draft.tree, arguments["path"])
    if entry.mode == LINK:
        target = draft.tree.content(entry).decode(errors="replace")[:LONGEST_LINE]
        return f"It is a symbolic link to “{target}”, which is not followed."
    lines = Source.of(draft.tree.content(entry)).lines
    first, last = int(arguments.get("first_line", 1)), int(arguments.get("last_line", len(lines)))
    if not lines:
        return "The file is empty."
    if not first <= min(last, len(lines)):
        raise Refused(f"The file has lines 1 to {len(lines)}.")
    wanted = enumerate(lines[first - 1 : last], first)
    shown, has_more = _fitting((f"{number}\t{_cut(line)}" for number, line in wanted), LINES_A_PAGE, room)
    end = first + len(shown) - 1
    way_on = f" Go on with first_line={end + 1}." if has_more else ""
    return "\n".join([*shown, f"[Lines {first} to {end} of {len(lines)}.{way_on}]"])


def _write(arguments: Json, draft: Draft) -> list[Edit]:
    path, text = checked_path(arguments["path"]), storable(arguments["content"])
    if draft.tree.entry(path) is None:
        _check_free(draft.tree, path)
        return [_edit(path, FILE, text.encode())]
    entry, source = _editable(draft.tree, path)
    return [_edit(path, entry.mode, source.rewritten(text))]


def _replace(arguments: Json, draft: Draft) -> list[Edit]:
    entry, source = _editable(draft.tree, arguments["path"])
    old, new = storable(arguments["old"]), storable(arguments["new"])
    return [
        _edit(
            entry.path, entry.mode, source.replaced(old, new, everywhere=arguments.get("everywhere", False))
        )
    ]


def _delete(arguments: Json, draft: Draft) -> list[Edit]:
    return [Edit(path=_existing(draft.tree, arguments["path"]).path)]


def _rename(arguments: Json, draft: Draft) -> list[Edit]:
    entry, path = _existing(draft.tree, arguments["path"]), checked_path(arguments["new_path"])
    if entry.mode == LINK:
        raise Refused("It is a symbolic link, which would point elsewhere from another place.")
    _check_free(draft.tree, path)
    return [Edit(path=entry.path), _edit(path, entry.mode, draft.tree.content(entry))]


def _edit(path: str, mode: str, content: bytes) -> Edit:
    if len(content) > limits.CODE_FILE_BYTES:
        raise Refused(f"A file can have {limits.CODE_FILE_BYTES:,} bytes.")
    return Edit(path=path, mode=mode, content=content)


def _existing(tree: Tree, path: str) -> Entry:
    if not (entry := tree.entry(path := checked_path(path))):
        raise Refused(f"There is no file {path}. list_code finds a file by a pattern such as *name*.")
    if entry.mode in (FOLDER, SUBMODULE):
        raise Refused(f"{path} is a {'folder' if entry.mode == FOLDER else 'submodule'}, not a file.")
    return entry


def _editable(tree: Tree, path: str) -> tuple[Entry, Source]:
    if (entry := _existing(tree, path)).mode == LINK:
        raise Refused(f"{entry.path} is a symbolic link. Edit the file that it points to.")
    return entry, Source.of(tree.content(entry))


def _check_free(tree: Tree, path: str) -> None:
    """Refuse a new path that is taken, or that leads through a file, which git would drop to make room."""
    if tree.entry(path):
        raise Refused(f"{path} exists already.")
    while path := path.rpartition("/")[0]:
        if entry := tree.entry(path):
            if entry.mode != FOLDER:
                raise Refused(f"{path} is not a folder.")
            return


def _place(arguments: Json) -> str:
    return re.sub(r"\*\*+/?", "*", checked_path(arguments.get("path", ""), may_be_root=True)).replace(
        "**", "*"
    )


def _is_in(path: str, place: str) -> bool:
    if "*" in place:
        return fnmatchcase(path, re.sub(r"[\[?]", r"[\g<0>]", place))
    return not place or f"{path}/".startswith(f"{place}/")


def _name(entry: Entry) -> str:
    return entry.path + _SIGNS.get(entry.mode, "")


def _cut(line: str) -> str:
    over = len(line) - LONGEST_LINE
    return f"{line[:LONGEST_LINE]}[… and {over:,} more characters]" if over > 0 else line


def _page(lines: Iterable[str], start: int, most: int, room: int) -> str:
    shown, has_more = _fitting(lines, most, room)
    return "\n".join(shown + [f"[There are more. Go on with start={start + len(shown)}.]"] * has_more)


def _fitting(lines: Iterable[str], most: int, room: int) -> tuple[list[str], bool]:
    """Take the lines that fit on a page, and say whether there are more."""
    shown: list[str] = []
    for line in lines:
        room -= len(line) + 1
        if shown and (room < 0 or len(shown) == most):
            return shown, True
        shown.append(line)
    return shown, False


def _offer(name: str, fields: Json, required: list[str], run: Callable[[Json], str]) -> Offer:
    parameters = {"type": "object", "properties": fields, "required": required}
    return Offer(render_prompt(f"worker/code/{name}"), parameters, run)


def _reading(
    name: str, label: str, read: Callable[[Draft, Json, int], str], required: list[str], **fields: Json
) -> BuiltIn:
    def build(context: ToolContext) -> Offer | None:
        if not (bench := context.workbench) or context.model.is_tiny:
            return None
        room = LOCAL_PAGE_CHARACTERS if context.model.is_local else PAGE_CHARACTERS
        return _offer(
            name, fields, required, lambda given: bench.using(lambda draft: read(draft, given, room))
        )

    summary = "At the commit that the task started from, with its own edits."
    return BuiltIn(
        name=name, label=label, summary=summary, has_side_effects=False, serves_choices=True, build=build
    )


def _editing(
    name: str, label: str, plan: Callable[[Json, Draft], list[Edit]], required: list[str], **fields: Json
) -> BuiltIn:
    def build(context: ToolContext) -> Offer | None:
        if not (bench := context.workbench) or context.model.is_tiny or bench.only_reads:
            return None

        def run(arguments: Json) -> str:
            if bench.is_replay:
                return render_prompt("worker/tool_not_run")
            bench.edit(partial(plan, arguments))
            return "Done."

        return _offer(name, fields, required, run)

    summary = "On the task's own branch. Nothing is pushed before a person approves."
    # Nothing leaves before the approval, and a repeated call counts once.
    return BuiltIn(
        name=name, label=label, summary=summary, has_side_effects=False, serves_choices=False, build=build
    )


CODE_TOOLS = (
    _reading("list_code", "List the repository's files", _list, [], path=_PLACE, changed=_FLAG, start=_START),
    _reading(
        "search_code",
        "Search the repository",
        _search,
        ["pattern"],
        pattern=_WORDS | {"maxLength": 1_000},
        path=_PLACE,
        ignore_case=_FLAG,
        start=_START,
    ),
    _reading(READ_CODE, "Read code", _read, ["path"], path=_WORDS, first_line=_LINE, last_line=_LINE),
    _editing(
        workbench.REPLACE,
        "Replace text in code",
        _replace,
        ["path", "old", "new"],
        path=_WORDS,
        old=_WORDS,
        new=_TEXT,
        everywhere=_FLAG,
    ),
    _editing(
        workbench.WRITE, "Write a file of code", _write, ["path", "content"], path=_WORDS, content=_TEXT
    ),
    _editing(workbench.DELETE, "Delete a file of code", _delete, ["path"], path=_WORDS),
    _editing(
        workbench.RENAME, "Rename a file of code", _rename, ["path", "new_path"], path=_WORDS, new_path=_WORDS
    ),
)
