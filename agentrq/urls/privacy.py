"""Masking and erasure."""

from django.urls import path

from agentrq.dashboard.views import privacy

urlpatterns = [
    path("workspaces/<id:workspace_id>/masking/", privacy.masking, name="masking"),
    path("tasks/<id:task_id>/erase/", privacy.erase_task, name="erase_task"),
    path("requests/<id:request_id>/erase/", privacy.erase_request, name="erase_request"),
]
