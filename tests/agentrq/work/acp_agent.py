"""A small agent that speaks the Agent Client Protocol, and runs the Python between the marks in its prompts.

Its arguments name its quirks. It writes the protocol by hand, so that it shares no mistake with the SDK.
"""

import json
import os
import queue
import re
import subprocess  # noqa: F401 (for the scripts)
import sys
import threading
import time
import uuid
from pathlib import Path

QUIRKS = set(sys.argv[1:])
OPTIONS = ("allow_always", "reject_always", "allow_once", "reject_once")
answers, cancelled, writing = queue.Queue(), threading.Event(), threading.Lock()
session = {"mode": "auto"}


class Error(Exception):
    """Its arguments are a JSON-RPC error's code, message and data."""


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind_of_update, **fields):
    fields["sessionUpdate"] = kind_of_update
    send(method="session/update", params={"sessionId": session["id"], "update": fields})


def say(text, kind="agent_message_chunk"):
    update(kind, content={"type": "text", "text": str(text)})


def use(title, output="", status="completed", **fields):
    call_id = uuid.uuid4().hex
    update("tool_call", toolCallId=call_id, title=title, **fields)
    update("tool_call_update", toolCallId=call_id, status=status, rawOutput=output)


def ask(options=OPTIONS, **fields):
    """Returns the kind of the chosen option, or "cancelled". Like Codex, it gives the details first."""
    call = {"toolCallId": uuid.uuid4().hex}
    update("tool_call", **call, **{"title": "Run it", "kind": "execute"} | fields)
    offered = [{"optionId": kind, "name": kind, "kind": kind} for kind in options]
    params = {"sessionId": session["id"], "toolCall": call, "options": offered}
    send(id=call["toolCallId"], method="session/request_permission", params=params)
    outcome = answers.get().get("outcome", {})
    chosen = outcome.get("optionId", "cancelled")
    update("tool_call_update", **call, status="completed" if chosen == "allow_once" else "failed")
    return chosen


def cost(total, currency="USD"):
    update("usage_update", used=1, size=10, cost={"amount": total, "currency": currency})


def mark(name, text=""):
    Path(f"{name}.new").write_text(str(text))
    Path(f"{name}.new").replace(name)


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)


def take_turn(params):
    """The script can change `answer`, and sees the conversation's `prompts`, the last as `prompt`."""
    saved = Path(f"{session['id']}.json")
    prompts = [*json.loads(saved.read_text()), params["prompt"][0]["text"]]
    saved.write_text(json.dumps(prompts))
    names = globals() | {"prompts": prompts, "prompt": prompts[-1], "answer": {"stopReason": "end_turn"}}
    exec(re.search("<<<(.*?)>>>", "".join(prompts), re.S)[1], names)
    return names["answer"] | ({"stopReason": "cancelled"} if cancelled.is_set() else {})


def open_session(params):
    if "logged-out" in QUIRKS:
        raise Error(-32000, "Authentication required")
    session["id"] = params.get("sessionId") or uuid.uuid4().hex
    saved = Path(f"{session['id']}.json")
    if "sessionId" not in params:
        saved.write_text("[]")
    elif not saved.exists():
        raise Error(-32002, "Resource not found")
    elif "loads" in QUIRKS:
        say("Replayed from before.")
    modes = ("auto", "default")
    if "mode-option" in QUIRKS:
        values = [{"value": mode, "name": mode} for mode in modes]
        option = {"id": "how", "name": "How", "category": "mode", "type": "select", "options": values}
        return {"sessionId": session["id"], "configOptions": [option | {"currentValue": "auto"}]}
    offered = [{"id": mode, "name": mode} for mode in modes]
    return {"sessionId": session["id"], "modes": {"currentModeId": "auto", "availableModes": offered}}


def set_mode(params):
    session["mode"] = params.get("modeId") or params["value"]
    return {} if "modeId" in params else {"configOptions": []}


def initialize(params):
    resumes = {} if {"loads", "forgets"} & QUIRKS else {"resume": {}}
    return {
        "protocolVersion": 1,
        "agentInfo": {"name": "scripted", "title": "Scripted", "version": "1"},
        "agentCapabilities": {"loadSession": "loads" in QUIRKS, "sessionCapabilities": resumes},
        "authMethods": [{"id": "login", "name": "Log in", "description": "Run `scripted login`"}],
    }


HANDLERS = {
    "initialize": initialize,
    "session/prompt": take_turn,
    **dict.fromkeys(("session/new", "session/resume", "session/load"), open_session),
    **dict.fromkeys(("session/set_mode", "session/set_config_option"), set_mode),
}


def respond(request):
    try:
        send(id=request["id"], result=HANDLERS[request["method"]](request["params"]))
    except Error as error:
        send(id=request["id"], error=dict(zip(("code", "message", "data"), error.args, strict=False)))
    except Exception as error:
        send(id=request["id"], error={"code": -32603, "message": repr(error)})


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "method" not in message:
            answers.put(message.get("error") or message["result"])
        elif message["method"] == "session/cancel":
            cancelled.set()
        elif "id" in message:
            cancelled.clear()
            threading.Thread(target=respond, args=[message], daemon=True).start()
    if "stays" in QUIRKS:
        time.sleep(600)
    os._exit(0)
