from collections.abc import Callable
from functools import partial

from foundation import limits
from foundation.leases import release_connection
from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.sandbox import limits as sandbox_limits
from foundation.text import storable
from tasks.file_texts import by_label, given, written
from tasks.models import StoredFile
from tasks.tools.contract import BuiltIn, Offer, ToolFailed, Workbench, one_text
from tasks.tools.writing import checked_file
from workspaces.models import ToolMode


def _offer(bench: Workbench) -> Offer | None:
    if bench.model.is_tiny:
        return None
    return Offer(
        render_prompt("worker/run_python", limits=sandbox_limits), one_text("code"), partial(_run, bench)
    )


def _run(bench: Workbench, arguments: Json) -> str:
    from foundation.sandbox.running import run_code

    if len(code := storable(arguments["code"])) > sandbox_limits.CODE_CHARACTERS:
        raise ToolFailed(f"The code is over {sandbox_limits.CODE_CHARACTERS:,} characters.")
    attached = bench.files()
    inputs: dict[str, StoredFile] = {**by_label(given(attached))}
    inputs |= {file.label: file for file in bench.workspace.reference_files.all()}
    own = {**{name: file.content for name, file in written(attached).items()}, **bench.unstored}
    outcome = run_code(code, _readers(inputs), {name: data for name, data in own.items() if data}, bench.lost)
    if len(outcome.files) > limits.FILES_A_MESSAGE:
        raise ToolFailed(
            f"It wrote over {limits.FILES_A_MESSAGE} files, so none was kept. Put the rest in /tmp."
        )
    files = [checked_file(name, content) for name, content in outcome.files.items()]
    for file in files:
        bench.keep_file(file)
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


TOOL = BuiltIn(
    name="run_python",
    label="Run Python",
    summary="In a sandbox with the task's files, and no network or files of the host.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=False,
    build=_offer,
)
