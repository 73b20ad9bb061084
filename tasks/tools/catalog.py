"""The built-in agent's own tools. `CATALOG` has them in the order in which admins and models see them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from foundation import limits
from foundation.database.leases import release_connection
from foundation.files.kinds import UNREADABLE, Kind, svg_fault
from foundation.llm.types import Json, ToolSpec
from foundation.prompts import render_prompt
from foundation.sandbox import limits as sandbox_limits
from foundation.text import one_line, storable
from foundation.web import fetch
from tasks import runs
from tasks.code.tools import CODE_TOOLS
from tasks.files.models import StoredFile
from tasks.files.services import File, checked_size, plain_name
from tasks.files.text import by_label, input_files, text_of, whole_lines, worker_files
from tasks.models import Run
from tasks.reference.index import search_reference
from tasks.tools.base import BuiltIn, Offer, ToolContext, ToolFailed, one_text

ASK_QUESTION = "ask_question"
SEARCH_RESULTS = 5
READ_FILE = "read_file"
# With room for the words around it, so that the result is not cut a second time.
PART = limits.TOOL_RESULT_PART - 1_500
LOCAL_PART = 6_000
NAMES_SHOWN = 30
_PARAMETERS = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 1},
        "start": {"type": "integer", "minimum": 0, "description": "Characters to skip. 0 if left out."},
    },
    "required": ["name"],
}
_PACKED_ENDINGS = (".pdf", ".docx", ".xlsx", ".xlsm", ".ods", ".pptx", ".zip")
_WRITE_PARAMETERS = {
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 1}, "content": {"type": "string"}},
    "required": ["name"],
}


def question_spec() -> ToolSpec:
    return ToolSpec(ASK_QUESTION, render_prompt("worker/ask_question"), one_text("question"))


def _offer_question(context: ToolContext) -> Offer:
    """Offer a tool that only reads the question. The journal decides whether anybody is asked."""
    spec = question_spec()
    return Offer(spec.description, spec.parameters, lambda arguments: storable(arguments["question"]))


ASK = BuiltIn(
    name=ASK_QUESTION,
    label="Ask a person a question",
    summary="Pauses the task until somebody answers.",
    has_side_effects=False,
    serves_choices=True,
    build=_offer_question,
)


def _offer_memory_search(context: ToolContext) -> Offer | None:
    def search(arguments: Json) -> str:
        lessons = context.search_lessons(storable(arguments["query"]))
        return render_prompt("worker/search_results", lessons=lessons)

    if not context.memory.lessons_left_out:
        return None
    return Offer(render_prompt("worker/search_memory"), one_text("query"), search)


SEARCH_MEMORY = BuiltIn(
    name="search_memory",
    label="Search its own memory",
    summary="Offered when it has more lessons than fit in its instructions.",
    has_side_effects=False,
    serves_choices=True,
    build=_offer_memory_search,
)


def _offer_reading(context: ToolContext) -> Offer | None:
    def read(arguments: Json) -> str:
        name, file = _named(storable(arguments["name"]), _files(context))
        start = int(min(arguments.get("start", 0), 10**9))
        text = text_of(file, start, LOCAL_PART if context.model.is_local else PART)
        if not text.is_readable:
            why = "It is an image." if text.kind == Kind.IMAGE else UNREADABLE
            raise ToolFailed(text.note or f"“{name}” cannot be read. {why}")
        if start > text.characters:
            raise ToolFailed(f"“{name}” has only {text.characters} characters.")
        part = text.part if start + len(text.part) == text.characters else whole_lines(text.part)
        end = start + len(part)
        return render_prompt("worker/file_part", name=name, text=text, part=part, start=start, end=end)

    has_files = context.files() or _reference_names(context)
    return Offer(render_prompt("worker/read_file"), _PARAMETERS, read) if has_files else None


def _offer_search(context: ToolContext) -> Offer | None:
    def search(arguments: Json) -> str:
        found = search_reference(context.workspace, arguments["query"])
        return render_prompt("worker/reference_results", found=found)

    if not (names := _reference_names(context)):
        return None
    description = render_prompt(
        "worker/search_reference", names=names[:NAMES_SHOWN], has_more=len(names) > NAMES_SHOWN
    )
    return Offer(description, one_text("query"), search)


def _reference_names(context: ToolContext) -> list[str]:
    if not context.may_have_reference:
        return []
    return [file.label for file in context.workspace.reference_files.all()[: NAMES_SHOWN + 1]]


def _files(context: ToolContext) -> dict[str, StoredFile]:
    attached, reference = context.files(), context.workspace.reference_files.all()
    inputs = by_label(input_files(attached))
    own = {
        f"{name} (yours)" if name in inputs else name: file for name, file in worker_files(attached).items()
    }
    return {**inputs, **own, **{file.label: file for file in reference}}


def _named(name: str, files: Mapping[str, StoredFile]) -> tuple[str, StoredFile]:
    """Find a file by name, loosely: models add a folder or drop one, and change the case."""

    def plain(label: str) -> str:
        return label.rpartition("/")[2].strip().casefold()

    alike = [name] if name in files else [label for label in files if plain(label) == plain(name)]
    if not alike:
        known = ", ".join(f"“{label}”" for label in list(files)[:NAMES_SHOWN]) or "none"
        raise ToolFailed(f"There is no file called “{one_line(name, 80)}”. The files are: {known}.")
    return alike[0], files[alike[0]]


READ = BuiltIn(
    name=READ_FILE,
    label="Read files",
    summary="Long attachments and reference material, in parts. Short attachments are given in any case.",
    has_side_effects=False,
    serves_choices=True,
    build=_offer_reading,
)
SEARCH = BuiltIn(
    name="search_reference",
    label="Search the reference material",
    summary="Offered when the Reference tab has files.",
    has_side_effects=False,
    serves_choices=True,
    build=_offer_search,
)


def _checked_file(name: str, content: bytes) -> File:
    # An output has no folders, and api/views.py must not replace shop/views.py.
    name = plain_name("-".join(part for part in re.split(r"[/\\]", storable(name)) if part.strip(".")))
    if (ending := PurePosixPath(name).suffix.lower()) in _PACKED_ENDINGS:
        raise ToolFailed(f"You cannot write a {ending} file. Use a text format, such as .md, .csv or .svg.")
    checked_size([file := File(name, content)])
    if ending == ".svg" and content and (fault := svg_fault(content)):
        raise ToolFailed(f"Nothing was written, since a browser could not draw {name}. {fault}")
    return file


def _offer_write(context: ToolContext) -> Offer | None:
    if context.model.is_tiny:
        return None
    return Offer(render_prompt("worker/write_file"), _WRITE_PARAMETERS, partial(_write, context))


def _write(context: ToolContext, arguments: Json) -> str:
    file = _checked_file(arguments["name"], storable(arguments.get("content", "")).encode())
    if "content" not in arguments:
        if not (earlier := worker_files(context.files()).get(file.name)):
            raise ToolFailed(f"You have not written {file.name} before, so give its content.")
        file = File(file.name, earlier.content)
    context.keep_file(file)
    return render_prompt("worker/files_written", files=[file])


WRITE_FILE = BuiltIn(
    name="write_file",
    label="Write files",
    summary="They are part of its output, and are previewed in review.",
    has_side_effects=False,
    serves_choices=False,
    build=_offer_write,
)


def _offer_python(context: ToolContext) -> Offer | None:
    if context.model.is_tiny:
        return None
    return Offer(
        render_prompt("worker/run_python", limits=sandbox_limits), one_text("code"), partial(_run, context)
    )


def _run(context: ToolContext, arguments: Json) -> str:
    from foundation.sandbox.runner import run_code

    if len(code := storable(arguments["code"])) > sandbox_limits.CODE_CHARACTERS:
        raise ToolFailed(f"The code is over {sandbox_limits.CODE_CHARACTERS:,} characters.")
    attached = context.files()
    inputs: dict[str, StoredFile] = {**by_label(input_files(attached))}
    inputs |= {file.label: file for file in context.workspace.reference_files.all()}
    own = {**{name: file.content for name, file in worker_files(attached).items()}, **context.unstored}
    outcome = run_code(
        code, _readers(inputs), {name: data for name, data in own.items() if data}, context.lost
    )
    if len(outcome.files) > limits.FILES_A_MESSAGE:
        raise ToolFailed(
            f"It wrote over {limits.FILES_A_MESSAGE} files, so none was kept. Put the rest in /tmp."
        )
    files = [_checked_file(name, content) for name, content in outcome.files.items()]
    for file in files:
        context.keep_file(file)
    result = render_prompt(
        "worker/python_result", outcome=outcome, printed="".join(outcome.printed), files=files
    )
    if outcome.error:
        raise ToolFailed(result)
    return result


def _readers(files: dict[str, StoredFile]) -> dict[str, Callable[[], bytes]]:
    def read(file: StoredFile) -> bytes:
        content = file.content
        release_connection()
        return content

    # An attachment could have the name of the reference folder.
    return {name: partial(read, file) for name, file in files.items() if name != "reference"}


RUN_PYTHON = BuiltIn(
    name="run_python",
    label="Run Python",
    summary="In a sandbox with the task's files, and no network or files of the host.",
    has_side_effects=False,
    serves_choices=False,
    build=_offer_python,
)


def _offer_fetch(context: ToolContext) -> Offer | None:
    return (
        None if context.model.is_tiny else Offer(render_prompt("worker/fetch_url"), one_text("url"), _fetch)
    )


def _fetch(arguments: Json) -> str:
    return render_prompt("worker/fetched", page=fetch(arguments["url"]))


FETCH_URL = BuiltIn(
    name="fetch_url",
    label="Fetch a public URL",
    summary="Private addresses are refused. But an address can carry the task's text out.",
    has_side_effects=True,
    serves_choices=False,
    build=_offer_fetch,
)


@dataclass(frozen=True)
class EventPublisher:
    """Lets the built-in agent publish the events that an admin has listed for its workspace."""

    # The name and description of each event that a workspace may publish.
    events_of: Callable[[str], Sequence[tuple[str, str]]]
    # Keeps a name and a payload with the run, whose task is locked.
    keep: Callable[[Run, str, str], object]


# Set at start-up from above, since no worker may know where an event goes.
event_publisher: EventPublisher | None = None


def _offer_event(context: ToolContext) -> Offer | None:
    def publish(arguments: Json) -> str:
        if context.run and event_publisher:
            with runs.writing(context.run):
                event_publisher.keep(context.run, arguments["name"], arguments.get("payload", ""))
        return render_prompt("worker/event_kept", name=arguments["name"])

    if not (events := event_publisher and event_publisher.events_of(context.workspace.id)):
        return None
    fields = {"name": {"type": "string", "enum": [name for name, _ in events]}, "payload": {"type": "string"}}
    parameters = {"type": "object", "properties": fields, "required": ["name"]}
    return Offer(render_prompt("worker/publish_event", events=events), parameters, publish)


PUBLISH_EVENT = BuiltIn(
    name="publish_event",
    label="Publish an event",
    summary="Offered when a trigger lists this workspace. The payload is sent once the task is approved.",
    # Nothing leaves before the approval, and publishing the same twice counts once.
    has_side_effects=False,
    serves_choices=True,
    build=_offer_event,
)


CATALOG = (ASK, SEARCH_MEMORY, READ, SEARCH, RUN_PYTHON, WRITE_FILE, FETCH_URL, PUBLISH_EVENT, *CODE_TOOLS)
TOOL_LABELS = {tool.name: tool.label for tool in CATALOG}
TOOL_SUMMARIES = {tool.name: f"{tool.label}. {tool.summary}" for tool in CATALOG}
