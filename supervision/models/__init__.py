from supervision.models.plans import BriefLesson, Piece, SavedPlan, SpecialistRules, Step
from supervision.models.redirects import Redirect
from supervision.models.requests import Entry, Request, RequestFile
from supervision.models.routing import Decision, RoutingRules, Sample

__all__ = [
    "BriefLesson",
    "Decision",
    "Entry",
    "Piece",
    "Redirect",
    "Request",
    "RequestFile",
    "RoutingRules",
    "Sample",
    "SavedPlan",
    "SpecialistRules",
    "Step",
]
