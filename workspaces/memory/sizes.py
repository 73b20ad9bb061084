"""How much of a task's memory budget a lesson or an example takes."""

from foundation.text import estimate_tokens
from workspaces.models import MemoryVersion

# An example shows how to answer, so its output is given whole but a long task only in part.
EXAMPLE_TASK_CHARACTERS = 2000
TOKENS_AROUND_AN_ITEM = 4


def tokens_of(version: MemoryVersion) -> int:
    return tokens_in(version.text, version.output)


def tokens_in(text: str, output: str) -> int:
    return estimate_tokens(part_given(text, output)) + estimate_tokens(output) + TOKENS_AROUND_AN_ITEM


def part_given(text: str, output: str) -> str:
    return text[:EXAMPLE_TASK_CHARACTERS] if output else text
