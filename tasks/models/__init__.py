from tasks.models.files import Attachment, FileContent, StoredFile
from tasks.models.origins import Origin, Sourced
from tasks.models.outside import Elicitation, Permission, Push
from tasks.models.tasks import Event, Output, Priority, Run, Task, Tasks

__all__ = [
    "Attachment",
    "Elicitation",
    "Event",
    "FileContent",
    "Origin",
    "Output",
    "Permission",
    "Priority",
    "Push",
    "Run",
    "Sourced",
    "StoredFile",
    "Task",
    "Tasks",
]
