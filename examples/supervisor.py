"""A supervisor that makes a workspace, gives it a task, waits for a worker's result and reviews it.

Usage: python examples/supervisor.py 'http://127.0.0.1:8000/mcp?token=TOKEN'
"""

import asyncio
import sys
from contextlib import suppress

from mcp import Client

TEXT = "The quick brown fox jumps over the lazy dog"


async def main(url):
    async with Client(url) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            return result.structured_content

        made = await call(
            "createWorkspace", name="Word counts", description="Count words.", runner="external"
        )
        workspace_id = made["workspace"]["id"]
        made = await call("createTask", workspaceId=workspace_id, title="Fox", body=TEXT, assignee="agent")
        task = made["task"]
        print(
            f"Waiting for a worker. Get its token: agentrq token create --workspace {workspace_id}",
            flush=True,
        )

        while task["state"] != "in_review":
            await asyncio.sleep(1)
            task = (await call("getTask", workspaceId=workspace_id, taskId=task["id"]))["task"]

        if task["output"] == f"{len(TEXT.split())} words":
            await call("reviewTask", taskId=task["id"], verdict="approve")
            print(f"Approved: {task['output']}")
        else:
            await call("reviewTask", taskId=task["id"], verdict="revise", note='Answer only as in "3 words".')
            print(f"Sent back: {task['output']}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1]))
