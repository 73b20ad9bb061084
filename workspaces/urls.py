from django.urls import include, path

from workspaces import views

urlpatterns = [
    path("workspaces/new/", views.create, name="new_workspace"),
    path("workspaces/<id:workspace_id>/mission/", views.mission, name="mission"),
    path("workspaces/<id:workspace_id>/settings/", views.configure, name="workspace_settings"),
    path("workspaces/<id:workspace_id>/pause/", views.pause, name="pause"),
    path("workspaces/<id:workspace_id>/archive/", views.archive, name="archive"),
    path("", include("workspaces.members.urls")),
    path("", include("workspaces.memory.transfer.urls")),
    path("", include("workspaces.tokens.urls")),
]
