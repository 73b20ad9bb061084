from supervision.models.growth import Carried, GrowthRules, Proposal, TextVector
from supervision.models.plans import BriefLesson, Piece, SavedPlan, SpecialistRules, Step
from supervision.models.redirects import Redirect
from supervision.models.requests import Entry, Request, RequestFile
from supervision.models.routing import Decision, EmbeddedMission, Guess, RoutingRules, Sample

__all__ = [
    "BriefLesson",
    "Carried",
    "Decision",
    "EmbeddedMission",
    "Entry",
    "GrowthRules",
    "Guess",
    "Piece",
    "Proposal",
    "Redirect",
    "Request",
    "RequestFile",
    "RoutingRules",
    "Sample",
    "SavedPlan",
    "SpecialistRules",
    "Step",
    "TextVector",
]
