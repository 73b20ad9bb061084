"""Connects repositories, and scripts a model that works on them."""

from tasks.jobs import fetch_repositories
from tests.model_server import Reply
from tests.team import fresh


def code_tab(workspace):
    return f"/workspaces/{workspace.id}/code/"


def connect(admin, workspace, url, **fields):
    admin.submit(code_tab(workspace), url=str(url), **fields)
    fetch_repositories()


def calls(*pairs):
    return Reply(tool_calls=[(f"{name}_code", arguments) for name, arguments in pairs])


def read(path, **more):
    return "read", {"path": path, **more}


def search(pattern, **more):
    return "search", {"pattern": pattern, **more}


def write(path, content):
    return "write", {"path": path, "content": content}


def replace(path, old, new, **more):
    return "replace", {"path": path, "old": old, "new": new, **more}


def results(model, count):
    """What the model was last given for its latest calls."""
    return [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "tool"][-count:]


def offered(model):
    names = [tool["function"]["name"] for tool in model.requests[-1]["tools"]]
    return {name.removesuffix("_code") for name in names if name.endswith("_code")}


def change_of(task):
    return fresh(task).output.change


def received(origin, change):
    """Fetch a change's bundle with plain git, and return its commit."""
    (bundle := origin.folder / ".git" / "received").write_bytes(bytes(change.bundle))
    origin.git("fetch", bundle, f"+{change.branch}:{change.branch}")
    assert origin.git("rev-parse", change.branch) == change.commit
    return change.commit
