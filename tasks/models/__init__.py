from tasks.models.outside import Elicitation, Permission, Push
from tasks.models.tasks import Attachment, Event, Output, Priority, Run, Task, Tasks

__all__ = [
    "Attachment",
    "Elicitation",
    "Event",
    "Output",
    "Permission",
    "Priority",
    "Push",
    "Run",
    "Task",
    "Tasks",
]
