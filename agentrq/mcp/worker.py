"""Gathers the worker's tools from each feature's `api.py`."""

from importlib import import_module

from foundation.api.tools import Toolbox

_FEATURES = ("tasks.external", "tasks.reference", "integrations.intake", "integrations.automations")
_TOOLS = {
    name: tool
    for feature in _FEATURES
    for name, tool in import_module(f"{feature}.api").worker_tools.tools.items()
}
# In the order in which a worker needs them. Any other follows.
_LISTED_FIRST = """
    getTask getNextTask updateTaskStatus reply submitOutput askQuestion reportProgress reportFailure elicit
    createTask publishEvent getWorkspace
"""

tools = Toolbox(tools={name: _TOOLS[name] for name in _LISTED_FIRST.split()} | _TOOLS)
