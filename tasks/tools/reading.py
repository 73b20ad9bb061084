"""Reading a task's files and its workspace's reference material."""

from collections.abc import Mapping

from foundation import limits
from foundation.documents import UNREADABLE, Kind
from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from tasks.file_texts import by_label, given, text_of, whole_lines, written
from tasks.models import StoredFile
from tasks.reference.searching import search_reference
from tasks.tools.contract import BuiltIn, Offer, ToolFailed, Workbench, one_text
from workspaces.models import ToolMode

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


def _offer_reading(bench: Workbench) -> Offer | None:
    def read(arguments: Json) -> str:
        name, file = _named(storable(arguments["name"]), _files(bench))
        start = int(min(arguments.get("start", 0), 10**9))
        text = text_of(file, start, LOCAL_PART if bench.model.is_local else PART)
        if not text.is_readable:
            why = "It is an image." if text.kind == Kind.IMAGE else UNREADABLE
            raise ToolFailed(text.note or f"“{name}” cannot be read. {why}")
        if start > text.characters:
            raise ToolFailed(f"“{name}” has only {text.characters} characters.")
        part = text.part if start + len(text.part) == text.characters else whole_lines(text.part)
        end = start + len(part)
        return render_prompt("worker/file_part", name=name, text=text, part=part, start=start, end=end)

    has_files = bench.files() or _reference_names(bench)
    return Offer(render_prompt("worker/read_file"), _PARAMETERS, read) if has_files else None


def _offer_search(bench: Workbench) -> Offer | None:
    def search(arguments: Json) -> str:
        found = search_reference(bench.workspace, arguments["query"])
        return render_prompt("worker/reference_results", found=found)

    if not (names := _reference_names(bench)):
        return None
    description = render_prompt(
        "worker/search_reference", names=names[:NAMES_SHOWN], has_more=len(names) > NAMES_SHOWN
    )
    return Offer(description, one_text("query"), search)


def _reference_names(bench: Workbench) -> list[str]:
    if not bench.may_have_reference:
        return []
    return [file.label for file in bench.workspace.reference_files.all()[: NAMES_SHOWN + 1]]


def _files(bench: Workbench) -> dict[str, StoredFile]:
    attached, reference = bench.files(), bench.workspace.reference_files.all()
    inputs = by_label(given(attached))
    own = {f"{name} (yours)" if name in inputs else name: file for name, file in written(attached).items()}
    return {**inputs, **own, **{file.label: file for file in reference}}


def _named(name: str, files: Mapping[str, StoredFile]) -> tuple[str, StoredFile]:
    """Models add a folder or drop one, and change the case."""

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
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=_offer_reading,
)
SEARCH = BuiltIn(
    name="search_reference",
    label="Search the reference material",
    summary="Offered when the Reference tab has files.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=_offer_search,
)
