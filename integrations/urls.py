from django.urls import include, path

from integrations.code_hosts import views as code_hosts
from integrations.erasure import views as erasure

urlpatterns = [
    path("tasks/<id:task_id>/post/", code_hosts.post_review, name="post_review"),
    path("tasks/<id:task_id>/leave-unposted/", code_hosts.leave_review, name="leave_review"),
    path("tasks/<id:task_id>/erase/", erasure.erase_task, name="erase_task"),
    path("requests/<id:request_id>/erase/", erasure.erase_request, name="erase_request"),
    path("", include("integrations.automations.urls")),
    path("", include("integrations.destinations.urls")),
    path("", include("integrations.imports.urls")),
    path("", include("integrations.search.urls")),
]
