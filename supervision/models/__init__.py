from supervision.models.plans import BriefLesson, Piece, SavedPlan, SpecialistRules, Step
from supervision.models.redirects import Redirect
from supervision.models.requests import Entry, Request, RequestFile

__all__ = [
    "BriefLesson",
    "Entry",
    "Piece",
    "Redirect",
    "Request",
    "RequestFile",
    "SavedPlan",
    "SpecialistRules",
    "Step",
]
