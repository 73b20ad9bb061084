from django.urls import path

from tasks.external import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/runner/", views.choose_runner, name="choose_runner"),
    path("workspaces/<id:workspace_id>/tools/<seq:tool_id>/disallow/", views.disallow, name="disallow"),
    path("permissions/<id:permission_id>/", views.answer_permission, name="answer_permission"),
    path("forms/<id:elicitation_id>/", views.elicitation, name="elicitation"),
]
