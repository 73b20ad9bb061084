"""Fits a change's diff into the judge's prompt."""

from dataclasses import dataclass

from foundation.text import one_line
from tasks.code.models import Change

DIFF_BYTES = 48_000
FILES_NAMED = 40


@dataclass(frozen=True)
class ShownChange:
    # Whole files, in the diff's order.
    diff: str
    # The first of those that did not fit, and how many there are.
    left_out: list[str]
    left_out_count: int
    tests_passed: bool | None


def shown_change(change: Change, room: int) -> ShownChange:
    """Take the files that fit in so many bytes, the smallest first and generated ones last."""
    generated, shown = set(change.generated), set()
    room = min(room, DIFF_BYTES)
    for file in sorted(change.files, key=lambda file: (file.path in generated, file.end - file.start)):
        if (
            file.end - file.start <= room
            and (size := len(change.diff[file.start : file.end].encode())) <= room
        ):
            shown.add(file)
            room -= size
    left_out = [file.path for file in change.files if file not in shown]
    return ShownChange(
        "".join(change.diff[file.start : file.end] for file in change.files if file in shown),
        [one_line(path, 100) for path in left_out[:FILES_NAMED]],
        len(left_out),
        change.tests_passed,
    )
