"""An MCP server that misbehaves on request. It does without the SDK, so that it starts at once.

Usage: server.py JOURNAL [TOOLS_FILE]. Each call is a line of the journal.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
NAMES = "send count long fail environment crash hang flood odd spawn".split()
TOOLS = [{"name": name, "description": f"Does {name}.", "inputSchema": TEXT} for name in NAMES]
PAGE = 4


class Server:
    def __init__(self, journal, tools=TOOLS):
        self.journal, self.tools, self.count = Path(journal), tools, 0

    def answer(self, message):
        params = message.get("params") or {}
        match message["method"]:
            case "initialize":
                info = {"name": "test", "version": "1"}
                result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
            case "tools/list":
                end = int(params.get("cursor", 0)) + PAGE
                more = {"nextCursor": str(end)} if end < len(self.tools) else {}
                result = {"tools": self.tools[end - PAGE : end], **more}
            case "tools/call":
                result = self.call(params["name"], params["arguments"].get("text", ""))
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def call(self, name, text):
        self.note(name=name, text=text, pid=os.getpid())
        self.count += 1
        match name:
            case "count":
                text = f"Call number {self.count}."
            case "long":
                text = "".join(f"Line {number}.\n" for number in range(int(text)))
            case "environment":
                text = json.dumps(dict(os.environ))
            case "crash":
                sys.exit(f"Broke with the key {os.environ.get('KEY')}")
            case "hang":
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                time.sleep(120)
            case "flood":
                text = "x" * 11_000_000
            case "odd":
                return {"content": 7}
            case "spawn":
                self.note(name="child", text="", pid=subprocess.Popen(["sleep", "120"]).pid)
        return {"content": [{"type": "text", "text": f"Did {name}: {text}"}], "isError": name == "fail"}

    def note(self, **line):
        with self.journal.open("a") as journal:
            print(json.dumps(line), file=journal)


if __name__ == "__main__":
    server = Server(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()) if sys.argv[2:] else TOOLS)
    print('A banner, which is no "jsonrpc".', flush=True)
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            print(server.answer(message), flush=True)
