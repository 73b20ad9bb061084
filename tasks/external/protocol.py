"""The requests that `agentrq work` sends beside the worker's tools, and their answers.

They are not tools, since no model has a use for them. The client imports this, so it loads no Django.
"""

from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, Field

from foundation import limits
from foundation.text import storable

# The name by which the client introduces itself.
WORK_COMMAND = "agentrq work"
STEPS_A_REPORT = 100
LONGEST_WAIT_SECONDS = 7 * 24 * 3600
MAX_COST = 100_000
# Opens the refusal of a result that the agent is to write again.
TRY_AGAIN = "Try again."
PATHS_A_CHANGE = 2000
TASKS_A_QUESTION = 500

Storable = BeforeValidator(lambda text: storable(text) if isinstance(text, str) else text)
Name = Annotated[str, Field(max_length=limits.TITLE), Storable]
Text = Annotated[str, Field(max_length=limits.MESSAGE), Storable]
Branch = Annotated[str, Field(max_length=limits.BRANCH), Storable]
Paths = Annotated[list[Annotated[str, Field(max_length=4096), Storable]], Field(max_length=PATHS_A_CHANGE)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Dollars = Annotated[Decimal, Field(ge=0, le=MAX_COST)]


class Step(BaseModel):
    """One thing that an agent said or did."""

    kind: Literal["text", "thought", "plan", "tool", "edit", "note"]
    text: Text = ""
    title: Name = ""
    has_failed: bool = False


class Bookmark(BaseModel):
    """Where an agent's own conversation about a task stands."""

    conversation_id: Name = ""
    # The last line of the transcript that the agent has been told of; 0 if it has yet to take in the task.
    heard: Count = 0
    # The agent's running total for the conversation, all of which is booked.
    total_cost: Dollars = Decimal(0)


class TurnEnd(BaseModel):
    """What one prompt to an agent took."""

    kind: Literal["turn"] = "turn"
    bookmark: Bookmark
    model: Name
    input_tokens: Count = 0
    output_tokens: Count = 0
    # Of the input.
    cached_tokens: Count = 0
    cost: Dollars | None = None
    seconds: Annotated[float, Field(ge=0, le=10**8)] = 0


class Request(BaseModel):
    method: ClassVar[str]


class TaskRequest(Request):
    task_id: Name


class GetHistory(TaskRequest):
    method = "agentrq/history"
    wants_start: bool = False


class Start(BaseModel):
    """Where a task's work on code starts."""

    branch: str
    # The latest change on that branch, if any.
    change_id: str = ""
    commit: str = ""
    base: str = ""
    # Whether the task has a change of its own, and the commit that its next is compared with.
    is_own: bool = False
    since: str = ""
    # What follow-ups that were turned down have committed on the branch.
    rejected: list[str] = []
    # Empty where the choice is the worker's.
    base_branch: str = ""
    # It reviews somebody's pull request.
    is_review: bool = False
    # The server pushes what is approved.
    is_pushed: bool = False
    wants_update: bool = False
    test_command: str = ""


class History(BaseModel):
    """What has gone before a run, beyond what getTask says."""

    run_id: str
    last_seq: int
    bookmark: Bookmark
    # What the bookmark's conversation has yet to hear. Empty if it needs the whole task.
    news: str
    # Attachments that the worker sent: those of its latest output, and those that no longer count.
    output_file_ids: list[str]
    outdated_file_ids: list[str]
    start: Start | None = None


class ReportActivity(TaskRequest):
    method = "agentrq/activity"
    run_id: Name
    # How many of the run's steps came before these, so that a report which is sent twice counts once.
    offset: Count
    steps: Annotated[
        list[Annotated[Step | TurnEnd, Field(discriminator="kind")]], Field(max_length=STEPS_A_REPORT)
    ]
    # What the agent is saying or doing now.
    draft: Text = ""


class AskPermission(TaskRequest):
    """Asks whether the agent may use a tool. It is sent again until it has an answer."""

    method = "agentrq/permission"
    request_id: Annotated[Name, Field(min_length=1)]
    tool_name: Annotated[Name, Field(min_length=1)]
    description: Text
    # One character over the limit is enough for it to be denied as too long.
    input: Annotated[str, Field(max_length=limits.BRIEF + 1), Storable]


class PermissionAnswer(BaseModel):
    answer: Literal["allow", "deny", ""]


class Postpone(TaskRequest):
    """Says that the agent cannot work now, through no fault of the task."""

    method = "agentrq/postpone"
    reason: Annotated[Text, Field(min_length=1)]
    # With 0, the task goes straight back to the inbox. Without, the server chooses.
    seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT_SECONDS)] | None = None


class GetBundle(TaskRequest):
    method = "agentrq/bundle"
    change_id: Name


class Bundle(BaseModel):
    # In base64. Empty if the change was stored without one.
    data: str


class BeginChange(TaskRequest):
    """Begins a change. Its long parts follow in `AddToChange`, and submitOutput then names it."""

    method = "agentrq/change"
    branch: Branch
    base_branch: Branch = ""
    base: Name
    commit: Name
    since: Name = ""
    generated: Paths = []
    test_command: Annotated[str, Field(max_length=limits.COMMAND), Storable] = ""
    tests_passed: bool | None = None
    test_output: Text = ""


class ChangeId(BaseModel):
    id: str


class AddToChange(TaskRequest):
    method = "agentrq/change_part"
    change_id: Name
    part: Literal["diff", "diff_since", "bundle"]
    # Where the text goes, so that a piece which is sent twice counts once. A bundle comes whole, in base64.
    offset: Count = 0
    text: Annotated[str, Storable]


class GetStanding(Request):
    method = "agentrq/standing"
    task_ids: Annotated[list[Name], Field(max_length=TASKS_A_QUESTION)]


class Standing(BaseModel):
    # The tasks that have not ended.
    open: list[str]
    # By task, the commit that waits for a verdict.
    in_review: dict[str, str]


class ReportDrift(TaskRequest):
    """Says by how many commits a change's base branch has moved on, and which paths conflict."""

    method = "agentrq/drift"
    commit: Name
    behind: Annotated[int, Field(ge=0, lt=2**31)]
    conflicts: Paths


class Done(BaseModel):
    """The answer to a request that needs none."""
