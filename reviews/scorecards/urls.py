from django.urls import path

from reviews.scorecards import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/scorecard/changes/", views.changes, name="memory_changes"),
    path("workspaces/<id:workspace_id>/scorecard/", views.scorecard, name="scorecard"),
]
