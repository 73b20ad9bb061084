from django.urls import include, path

from integrations.code_hosts import views as code_hosts
from integrations.erasure import views as erasure
from integrations.shipping import views as shipping

urlpatterns = [
    path("tasks/<id:task_id>/post/", code_hosts.post_review, name="post_review"),
    path("tasks/<id:task_id>/leave-unposted/", code_hosts.leave_review, name="leave_review"),
    path("tasks/<id:task_id>/erase/", erasure.erase_task, name="erase_task"),
    path("requests/<id:request_id>/erase/", erasure.erase_request, name="erase_request"),
    path("outputs/<id:output_id>/push/", shipping.push, name="push_change"),
    path("outputs/<id:output_id>/update/", shipping.update, name="update_change"),
    path("", include("integrations.automations.urls")),
    path("", include("integrations.destinations.urls")),
    path("", include("integrations.imports.urls")),
    path("", include("integrations.search.urls")),
]
