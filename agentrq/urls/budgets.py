"""Budgets, and the models that have duties."""

from django.urls import path

from agentrq.dashboard.views import budgets, chat_models

urlpatterns = [
    path("settings/budgets/", budgets.account, name="budgets"),
    path("workspaces/<id:workspace_id>/budget/", budgets.of_workspace, name="workspace_budget"),
    path("requests/<id:request_id>/budget/", budgets.of_request, name="request_budget"),
    path("tasks/<id:task_id>/budget/", budgets.of_task, name="task_budget"),
    path("settings/models/duties/", chat_models.assign_duties, name="duties"),
]
