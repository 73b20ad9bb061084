from django.urls import path

from integrations.erasure import views

urlpatterns = [
    path("tasks/<id:task_id>/erase/", views.erase_task, name="erase_task"),
    path("requests/<id:request_id>/erase/", views.erase_request, name="erase_request"),
]
