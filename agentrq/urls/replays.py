"""Replays."""

from django.urls import path

from agentrq.dashboard.views import replays

urlpatterns = [
    path("workspaces/<id:workspace_id>/replays/", replays.overview, name="replays"),
    path("workspaces/<id:workspace_id>/replays/new/", replays.new, name="new_replay"),
    path("replays/<id:replay_id>/", replays.detail, name="replay"),
    path("replays/<id:replay_id>/tasks/<id:task_id>/", replays.outputs, name="replay_task"),
    path("replays/<id:replay_id>/cancel/", replays.cancel, name="cancel_replay"),
    path("replays/<id:replay_id>/adopt/", replays.adopt, name="adopt_variant"),
]
