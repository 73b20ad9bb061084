"""Gathers the tools of the supervisor and of a worker from each feature's `api.py`."""

from importlib import import_module

from foundation.api.tools import Tool, Toolbox

_SUPERVISOR_FEATURES = (
    "workspaces",
    "workspaces.memory",
    "tasks",
    "tasks.code",
    "tasks.external",
    "tasks.privacy",
    "tasks.reference",
    "tasks.tools",
    "reviews",
    "reviews.learning",
    "reviews.queue",
    "reviews.replay",
    "reviews.scorecards",
    "reviews.sampling",
    "supervision",
    "supervision.insights",
    "supervision.plans",
    "supervision.proposals",
    "supervision.requests",
    "supervision.routing",
    "supervision.saved_plans",
    "supervision.threads",
    "integrations.erasure",
    "integrations.imports",
    "integrations.intake",
    "integrations.automations",
    "agentrq.dashboard",
)
# A model reads all that is listed before it starts, so this has only daily work and what other clients call.
_LISTED_BY_DEFAULT = """
    listWorkspaces getWorkspace createWorkspace updateWorkspace getWorkspaceStats getScorecards
    listTasks listAllTasks getTask createTask replyToTask respondToTask stopTask retryTask getAttachment
    updateTaskStatus updateTaskOrder updateTaskAssignee updateTaskAllowAll updateScheduledTask
    listNeeds answerPermission answerForm reviewTask undoReview moveTask getTranscript
    getMemory teachWorkspace retireLesson decideSuggestion
    submitRequest getRequest listRequests chooseWorker approvePlan acceptAnswer sendAnswerBack cancelRequest
    followUp
"""

_WORKER_FEATURES = ("tasks.external", "tasks.reference", "integrations.intake", "integrations.automations")
# In the order in which a worker needs them. Any other follows.
_LISTED_FIRST = """
    getTask getNextTask updateTaskStatus reply submitOutput askQuestion reportProgress reportFailure elicit
    createTask publishEvent getWorkspace
"""


def _gather(features: tuple[str, ...], attribute: str) -> dict[str, Tool]:
    boxes = [getattr(import_module(f"{feature}.api"), attribute) for feature in features]
    return {name: tool for box in boxes for name, tool in box.tools.items()}


supervisor_tools = Toolbox(
    tools=_gather(_SUPERVISOR_FEATURES, "tools"), listed_by_default=_LISTED_BY_DEFAULT.split()
)
_unordered = _gather(_WORKER_FEATURES, "worker_tools")
worker_tools = Toolbox(tools={name: _unordered[name] for name in _LISTED_FIRST.split()} | _unordered)
