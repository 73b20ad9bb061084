from django.urls import path

from supervision.proposals import views

urlpatterns = [
    path("insights/proposals/", views.proposal_list, name="proposals"),
    path("insights/proposals/look/", views.look, name="look"),
    path("insights/proposals/new/", views.draft, name="draft_change"),
    path("insights/proposals/<id:proposal_id>/", views.proposal_page, name="proposal"),
    path("insights/proposals/<id:proposal_id>/edit/", views.edit, name="edit_proposal"),
    path("insights/proposals/<id:proposal_id>/decide/", views.decide, name="decide_proposal"),
    path("insights/timeline/", views.timeline_page, name="timeline"),
    path("insights/autopilot/", views.autopilot, name="autopilot"),
]
