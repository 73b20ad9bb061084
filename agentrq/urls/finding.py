from django.urls import path

from agentrq.dashboard.views import finding

urlpatterns = [
    path("search/", finding.search, name="search"),
    path("tasks/", finding.task_list, name="task_list"),
    path("tasks/export/", finding.export_tasks, name="export_tasks"),
]
