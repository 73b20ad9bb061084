"""What the command reads: the server's prompt, and what only this side knows."""

from importlib.resources import files
from string import Template

from agentrq.work.task_folder import TaskFolder
from foundation.limits import FILE_BYTES_A_MESSAGE, FILES_A_MESSAGE


def complete(prompt: str, folder: TaskFolder, instructions: str) -> str:
    """Add the task's files to the prompt, and the text in the file named `instructions`."""
    parts = [prompt.rstrip()]
    if folder.given:
        parts.append(_fill("attachments.txt", paths="\n".join(f"- {path}" for path in folder.given)))
    if folder.earlier:
        lines = [f"- {name}, saved at {path}" for name, path in folder.earlier.items()]
        parts.append(_fill("earlier_files.txt", paths="\n".join(lines)))
    limits = {"max_files": FILES_A_MESSAGE, "max_megabytes": FILE_BYTES_A_MESSAGE // 1_000_000}
    parts.append(_fill(instructions, output_folder=folder.outputs, **limits))
    return "\n\n".join(parts) + "\n"


def _fill(name: str, **values: object) -> str:
    return Template(files("agentrq.work").joinpath(name).read_text("utf-8")).substitute(values).rstrip()
