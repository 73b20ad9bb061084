from django.urls import path

from integrations.search import views

urlpatterns = [
    path("search/", views.search, name="search"),
    path("tasks/", views.task_list, name="task_list"),
    path("tasks/export/", views.export_tasks, name="export_tasks"),
]
