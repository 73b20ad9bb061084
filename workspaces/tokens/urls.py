from django.urls import path

from workspaces.tokens import views

urlpatterns = [
    path("integrations/api/", views.api_tokens, name="api_tokens"),
    path("workspaces/<id:workspace_id>/connect/", views.connect, name="connect"),
    path("tokens/<id:token_id>/revoke/", views.revoke, name="revoke"),
    path("settings/supervisor/", views.supervisor, name="supervisor"),
]
