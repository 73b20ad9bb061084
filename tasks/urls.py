from django.urls import include, path

from tasks import views
from tasks.privacy import views as privacy

urlpatterns = [
    path("workspaces/<id:workspace_id>/", views.inbox, name="inbox"),
    path("tasks/new/", views.create, name="new_task"),
    path("tasks/<id:task_id>/", views.task_page, name="task"),
    path("tasks/<id:task_id>/stop/", views.stop, name="stop"),
    path("tasks/retry/", views.retry_failed, name="retry_failed"),
    path("tasks/<id:task_id>/retry/", views.retry, name="retry"),
    path("tasks/<id:task_id>/assign/", views.assign, name="assign"),
    path("tasks/<id:task_id>/ask-for-tools/", views.ask_for_tools, name="ask_for_tools"),
    path("tasks/<id:task_id>/priority/", views.prioritise, name="prioritise"),
    path("tasks/<id:task_id>/prompts/<seq:seq>/", views.prompt, name="prompt"),
    path("tasks/<id:task_id>/events/<seq:seq>.txt", views.event_text, name="event_text"),
    path("outputs/<id:output_id>.txt", views.output_text, name="output_text"),
    path("workspaces/<id:workspace_id>/masking/", privacy.masking, name="masking"),
    path("", include("tasks.code.urls")),
    path("", include("tasks.external.urls")),
    path("", include("tasks.files.urls")),
    path("", include("tasks.reference.urls")),
    path("", include("tasks.tools.urls")),
]
