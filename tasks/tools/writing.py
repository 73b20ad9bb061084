import re
from functools import partial
from pathlib import PurePosixPath

from foundation.documents.svg import svg_fault
from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.text import storable
from tasks.attachments import File, checked_size, plain_name
from tasks.file_texts import written
from tasks.tools.contract import BuiltIn, Offer, ToolFailed, Workbench
from workspaces.models import ToolMode

_PACKED_ENDINGS = (".pdf", ".docx", ".xlsx", ".xlsm", ".ods", ".pptx", ".zip")
_PARAMETERS = {
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 1}, "content": {"type": "string"}},
    "required": ["name"],
}


def checked_file(name: str, content: bytes) -> File:
    # An output has no folders, and api/views.py must not replace shop/views.py.
    name = plain_name("-".join(part for part in re.split(r"[/\\]", storable(name)) if part.strip(".")))
    if (ending := PurePosixPath(name).suffix.lower()) in _PACKED_ENDINGS:
        raise ToolFailed(f"You cannot write a {ending} file. Use a text format, such as .md, .csv or .svg.")
    checked_size([file := File(name, content)])
    if ending == ".svg" and content and (fault := svg_fault(content)):
        raise ToolFailed(f"Nothing was written, since a browser could not draw {name}. {fault}")
    return file


def _offer(bench: Workbench) -> Offer | None:
    if bench.model.is_tiny:
        return None
    return Offer(render_prompt("worker/write_file"), _PARAMETERS, partial(_write, bench))


def _write(bench: Workbench, arguments: Json) -> str:
    file = checked_file(arguments["name"], storable(arguments.get("content", "")).encode())
    if "content" not in arguments:
        if not (earlier := written(bench.files()).get(file.name)):
            raise ToolFailed(f"You have not written {file.name} before, so give its content.")
        file = File(file.name, earlier.content)
    bench.keep_file(file)
    return render_prompt("worker/files_written", files=[file])


TOOL = BuiltIn(
    name="write_file",
    label="Write files",
    summary="They are part of its output, and are previewed in review.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=False,
    build=_offer,
)
