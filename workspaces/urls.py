from django.urls import include, path

from workspaces import views
from workspaces.memory.transfer import views as transfer

urlpatterns = [
    path("workspaces/new/", views.create, name="new_workspace"),
    path("workspaces/<id:workspace_id>/mission/", views.mission, name="mission"),
    path("workspaces/<id:workspace_id>/settings/", views.configure, name="workspace_settings"),
    path("workspaces/<id:workspace_id>/pause/", views.pause, name="pause"),
    path("workspaces/<id:workspace_id>/archive/", views.archive, name="archive"),
    path("workspaces/<id:workspace_id>/memory/export/", transfer.export, name="export_memory"),
    path("workspaces/<id:workspace_id>/memory/import/", transfer.upload, name="import_memory"),
    path("", include("workspaces.members.urls")),
    path("", include("workspaces.tokens.urls")),
]
