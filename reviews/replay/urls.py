from django.urls import path

from reviews.replay import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/replays/", views.overview, name="replays"),
    path("workspaces/<id:workspace_id>/replays/new/", views.new, name="new_replay"),
    path("replays/<id:replay_id>/", views.detail, name="replay"),
    path("replays/<id:replay_id>/tasks/<id:task_id>/", views.outputs, name="replay_task"),
    path("replays/<id:replay_id>/cancel/", views.cancel, name="cancel_replay"),
    path("replays/<id:replay_id>/adopt/", views.adopt, name="adopt_variant"),
]
