from django.urls import path

from agentrq.dashboard.views import reference

urlpatterns = [
    path("workspaces/<id:workspace_id>/reference/", reference.reference, name="reference"),
    path("reference/<id:reference_id>/", reference.reference_file, name="reference_file"),
    path("reference/<id:reference_id>/delete/", reference.delete, name="delete_reference"),
]
