"""The supervisor's tools. Each calls the function that the page for the same act calls."""

from agentrq.mcp import reference_files
from agentrq.mcp.supervisor import (
    autonomy,
    budgets,
    delegating,
    imports,
    insights,
    memory,
    memory_files,
    needs,
    plans,
    privacy,
    proposals,
    replays,
    requests,
    review,
    review_queue,
    routing,
    schedules,
    scorecards,
    tasks,
    triggers,
    worker_tools,
    workspaces,
)
from agentrq.mcp.toolbox import Toolbox

_MODULES = (
    workspaces,
    tasks,
    review_queue,
    review,
    needs,
    worker_tools,
    memory,
    memory_files,
    scorecards,
    insights,
    requests,
    plans,
    delegating,
    schedules,
    triggers,
    routing,
    budgets,
    imports,
    proposals,
    privacy,
    replays,
    autonomy,
)

_BOXES = (*(module.tools for module in _MODULES), reference_files.supervisor_tools)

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
