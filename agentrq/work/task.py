"""A task as `getTask` gives it."""

from mcp.types import CallToolResult
from pydantic import BaseModel

from agentrq.work.connection import Connection
from agentrq.work.errors import Refusal

PAGE = 50


class Attachment(BaseModel):
    id: str
    filename: str


class Message(BaseModel):
    sender: str


class Task(BaseModel):
    id: str
    title: str
    prompt: str
    attachments: list[Attachment] = []
    conversation: list[Message] = []

    @classmethod
    def of(cls, result: CallToolResult) -> "Task | None":
        task = (result.structured_content or {}).get("task")
        return cls.model_validate(task) if task else None


async def fetch(connection: Connection, task_id: str, **options: object) -> Task:
    task = Task.of(await connection.call("getTask", taskId=task_id, **options))
    if task is None:
        raise Refusal("The task is gone.")
    return task


async def count_messages(connection: Connection, task_id: str) -> int:
    """How many messages the task has had from others. Unlike pushes, this survives a lost connection."""
    messages: list[Message] = []
    while True:
        page = await fetch(connection, task_id, includeConversation=True, cursor=len(messages), limit=PAGE)
        messages += page.conversation
        if len(page.conversation) < PAGE:
            return sum(message.sender != "agent" for message in messages)
