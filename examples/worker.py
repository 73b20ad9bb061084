"""A worker that counts the words of each task. Stop it with Ctrl-C.

Usage: python examples/worker.py 'http://127.0.0.1:8000/mcp/WORKSPACE_ID?token=TOKEN'
"""

import asyncio
import sys
from contextlib import suppress

from mcp import Client


async def main(url):
    async with Client(url) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            if result.is_error:
                raise RuntimeError(result.content[0].text)
            return result.structured_content

        while True:
            task = (await call("getTask", waitSeconds=50)).get("task")
            if not task:
                continue
            await call("updateTaskStatus", taskId=task["id"], status="ongoing")
            # A model would be given task["prompt"], which adds the mission, the memory and any revision note.
            answer = f"{len(task['body'].split())} words"
            await call("submitOutput", taskId=task["id"], text=answer)
            print(f"{task['title']}: {answer}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1]))
