from django.urls import path

from tasks.code import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/code/", views.code, name="code"),
    path("workspaces/<id:workspace_id>/code/fetch/", views.fetch, name="fetch_repository"),
    path("workspaces/<id:workspace_id>/code/disconnect/", views.disconnect, name="disconnect_repository"),
]
