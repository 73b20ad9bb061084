from django.urls import include, path

from integrations.erasure import views as erasure

urlpatterns = [
    path("tasks/<id:task_id>/erase/", erasure.erase_task, name="erase_task"),
    path("requests/<id:request_id>/erase/", erasure.erase_request, name="erase_request"),
    path("", include("integrations.automations.urls")),
    path("", include("integrations.destinations.urls")),
    path("", include("integrations.imports.urls")),
    path("", include("integrations.search.urls")),
]
