"""Sampled review and learning curves."""

from django.urls import path

from agentrq.dashboard.views import autonomy

urlpatterns = [
    path("workspaces/<id:workspace_id>/sampled-review/", autonomy.decide, name="sampled_review"),
    path("workspaces/<id:workspace_id>/scorecard/changes/", autonomy.changes, name="memory_changes"),
]
