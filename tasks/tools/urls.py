from django.urls import path

from tasks.tools import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/tools/", views.tools, name="tools"),
    path("workspaces/<id:workspace_id>/tools/modes/", views.choose_mode, name="choose_tool_mode"),
    path("workspaces/<id:workspace_id>/tools/servers/new/", views.attach_server, name="attach_server"),
    path("tool-servers/<id:server_id>/", views.change_server, name="change_server"),
    path("tool-servers/<id:server_id>/list/", views.list_again, name="list_server_tools"),
    path("tool-servers/<id:server_id>/remove/", views.remove_server, name="remove_server"),
]
