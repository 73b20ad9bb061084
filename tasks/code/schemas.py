"""Changes to code as MCP and REST take and return them."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field

from foundation.api.schemas import JsonModel, Schema
from foundation.diffs import Status
from tasks.code.models import Change
from tasks.models import Output

# What a tool's result holds of a change, since a model may read it.
DIFF_SHOWN = 20_000
FILES_SHOWN = 100
TEST_OUTPUT_SHOWN = 2_000


class NewChange(JsonModel):
    branch: str
    base_branch: str = ""
    base: Annotated[str, Field(description="The whole id of the commit that the branch starts from.")]
    commit: Annotated[str, Field(description="The whole id of its last commit.")]
    diff: Annotated[str, Field(min_length=1, description="What `git diff BASE COMMIT` prints.")]


class ChangedFile(Schema):
    path: str
    status: Status
    added: int
    removed: int


class Tests(Schema):
    command: str
    passed: Annotated[bool | None, Field(description="Null if they were not run; output says why.")] = None
    output: str | None = None


class ChangeSummary(Schema):
    id: str
    branch: str
    base_branch: str | None
    base: str
    commit: str
    tests: Tests | None
    behind: Annotated[int, Field(description="By how many commits the base branch has moved on.")]
    conflicts: Annotated[list[str], Field(description="The paths that conflict with it.")]

    @classmethod
    def of_all(cls, outputs: Sequence[Output | None]) -> list[Self | None]:
        """Read each output's change, with one query if any has one."""
        ids = [each.change_id if each else None for each in outputs]
        changes = Change.objects.briefly().defer("test_output", "generated").in_bulk(list(filter(None, ids)))
        details = dict.fromkeys(cls.model_fields.keys() - ChangeSummary.model_fields.keys())
        found = [changes.get(each or "") for each in ids]
        return [cls.read(each, tests=_tests(each, None), **details) if each else None for each in found]


class ChangeInfo(ChangeSummary):
    """What an output does to the code, from base to commit. A list leaves out the diff and its counts."""

    diff: str | None
    is_cut_off: Annotated[bool | None, Field(description="diff or files is partial. REST has all.")]
    files: list[ChangedFile] | None
    files_changed: int | None
    added: int | None
    removed: int | None

    @classmethod
    def of(cls, output: Output | None, *, is_for_tool: bool = False) -> Self | None:
        if not (output and output.change_id):
            return None
        change = Change.objects.defer("diff_since", "bundle").get(pk=output.change_id)
        diff, files, printed = change.diff, change.files, change.test_output
        if is_for_tool:
            diff, files, printed = diff[:DIFF_SHOWN], files[:FILES_SHOWN], printed[-TEST_OUTPUT_SHOWN:]
        return cls.read(
            change,
            tests=_tests(change, printed),
            diff=diff,
            is_cut_off=len(diff) < len(change.diff) or len(files) < len(change.files),
            files=files,
            files_changed=len(change.files),
            added=sum(file.added for file in change.files),
            removed=sum(file.removed for file in change.files),
        )


def _tests(change: Change, printed: str | None) -> Tests | None:
    if not change.test_command:
        return None
    return Tests(command=change.test_command, passed=change.tests_passed, output=printed)
