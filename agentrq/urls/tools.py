"""A workspace's tools and MCP servers."""

from django.urls import path

from agentrq.dashboard.views import tools

urlpatterns = [
    path("workspaces/<id:workspace_id>/tools/", tools.tools, name="tools"),
    path("workspaces/<id:workspace_id>/tools/modes/", tools.choose_mode, name="choose_tool_mode"),
    path("workspaces/<id:workspace_id>/tools/servers/new/", tools.attach_server, name="attach_server"),
    path("tool-servers/<id:server_id>/", tools.change_server, name="change_server"),
    path("tool-servers/<id:server_id>/list/", tools.list_again, name="list_server_tools"),
    path("tool-servers/<id:server_id>/remove/", tools.remove_server, name="remove_server"),
]
