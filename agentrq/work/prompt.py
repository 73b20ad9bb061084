"""What the command reads: the server's prompt, and what only this side knows."""

from importlib.resources import files
from pathlib import Path
from string import Template

from foundation.limits import FILE_BYTES_A_MESSAGE, FILES_A_MESSAGE


def complete(prompt: str, attachments: list[Path], output_folder: Path) -> str:
    parts = [prompt.rstrip()]
    if attachments:
        parts.append(_fill("attachments.txt", paths="\n".join(f"- {path}" for path in attachments)))
    limits = {"max_files": FILES_A_MESSAGE, "max_megabytes": FILE_BYTES_A_MESSAGE // 1_000_000}
    parts.append(_fill("instructions.txt", output_folder=output_folder, **limits))
    return "\n\n".join(parts) + "\n"


def _fill(name: str, **values: object) -> str:
    return Template(files("agentrq.work").joinpath(name).read_text("utf-8")).substitute(values).rstrip()
