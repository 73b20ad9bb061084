from tasks.models.files import Attachment, FileContent, FileText, StoredFile
from tasks.models.origins import Origin, Sourced
from tasks.models.outside import Elicitation, Permission, Push
from tasks.models.reference import Passage, ReferenceFile
from tasks.models.tasks import Event, Output, Priority, Run, Task, Tasks

__all__ = [
    "Attachment",
    "Elicitation",
    "Event",
    "FileContent",
    "FileText",
    "Origin",
    "Output",
    "Passage",
    "Permission",
    "Priority",
    "Push",
    "ReferenceFile",
    "Run",
    "Sourced",
    "StoredFile",
    "Task",
    "Tasks",
]
