"""Runs `agentrq work` for a test."""

import base64
import os
import sys
from pathlib import Path

from tests.product import AGENTRQ, Installation, Process
from tests.services import eventually

# The command runs the Python between the marks in its prompt, so that one worker can serve many tests.
COMMAND = """
import json, os, signal, subprocess, sys, time
from pathlib import Path

def mark(name, text=""):
    Path(name + ".new").write_text(str(text))
    os.replace(name + ".new", name)

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)

prompt = sys.stdin.read()
exec(prompt.split("<<<")[1].split(">>>")[0])
"""


class Worker(Process):
    agentrq = (AGENTRQ,)

    def __init__(self, workspace, folder, *options, command=(sys.executable, "-c", COMMAND), **variables):
        self.workspace, self.folder = workspace, folder / "project"
        self.folder.mkdir(exist_ok=True)
        url = workspace.bare_url if "AGENTRQ_TOKEN" in variables else workspace.url
        arguments = [*self.agentrq, "work", url, "--folder", self.folder, *options, "--", *command]
        super().__init__(arguments, Installation(folder, **variables).environment, folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # Unlike a kill, this ends its commands too.
        self.popen.terminate()
        self.popen.wait(60)
        print(self.printed)
        assert self.workspace.token not in self.printed
        assert "Traceback" not in self.printed

    def give(self, code, **more):
        return self.workspace.add_task(f"<<<{code}>>>", **more)

    def finish(self, code, state="in_review", **more):
        return self.workspace.wait_for(self.give(code, **more), state)

    def marked(self, name):
        eventually((self.folder / name).exists)
        return (self.folder / name).read_text()

    def mark(self, name):
        (self.folder / name).touch()


def are_gone(pids):
    """A zombie counts as gone: in a container, nothing may be there to reap it."""
    for pid in pids.split():
        try:
            os.kill(int(pid), 0)
            if ") Z " not in Path(f"/proc/{pid}/stat").read_text():
                return False
        except (ProcessLookupError, FileNotFoundError):
            continue
    return True


def attachment(filename, content):
    return {"filename": filename, "mimeType": "text/plain", "data": base64.b64encode(content).decode()}
