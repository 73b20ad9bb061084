"""Proposals, autopilot and the timeline."""

from django.urls import path

from agentrq.dashboard.views import growth, proposals

urlpatterns = [
    path("insights/proposals/", proposals.proposal_list, name="proposals"),
    path("insights/proposals/look/", proposals.look, name="look"),
    path("insights/proposals/new/", proposals.draft, name="draft_change"),
    path("insights/proposals/<id:proposal_id>/", proposals.proposal_page, name="proposal"),
    path("insights/proposals/<id:proposal_id>/edit/", proposals.edit, name="edit_proposal"),
    path("insights/proposals/<id:proposal_id>/decide/", proposals.decide, name="decide_proposal"),
    path("insights/timeline/", growth.timeline_page, name="timeline"),
    path("insights/autopilot/", growth.autopilot, name="autopilot"),
]
