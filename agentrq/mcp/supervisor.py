"""Gathers the supervisor's tools from each feature's `api.py`."""

from importlib import import_module

from foundation.api.tools import Toolbox

_FEATURES = (
    "workspaces",
    "workspaces.memory",
    "tasks",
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
    "integrations.erasure",
    "integrations.imports",
    "integrations.intake",
    "integrations.automations",
    "agentrq.dashboard",
)
_BOXES: list[Toolbox] = [import_module(f"{feature}.api").tools for feature in _FEATURES]

# A model reads all that is listed before it starts, so this has only daily work and what other clients call.
_LISTED_BY_DEFAULT = """
    listWorkspaces getWorkspace createWorkspace updateWorkspace getWorkspaceStats getScorecards
    listTasks listAllTasks getTask createTask replyToTask respondToTask stopTask retryTask getAttachment
    updateTaskStatus updateTaskOrder updateTaskAssignee updateTaskAllowAll updateScheduledTask
    listNeeds answerPermission answerForm reviewTask undoReview moveTask getTranscript
    getMemory teachWorkspace retireLesson decideSuggestion
    submitRequest getRequest listRequests chooseWorker approvePlan acceptAnswer sendAnswerBack cancelRequest
"""

tools = Toolbox(
    tools={name: tool for box in _BOXES for name, tool in box.tools.items()},
    listed_by_default=_LISTED_BY_DEFAULT.split(),
)
