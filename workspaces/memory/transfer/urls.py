from django.urls import path

from workspaces.memory.transfer import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/memory/export/", views.export, name="export_memory"),
    path("workspaces/<id:workspace_id>/memory/import/", views.upload, name="import_memory"),
]
