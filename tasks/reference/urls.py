from django.urls import path

from tasks.reference import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/reference/", views.reference, name="reference"),
    path("reference/<id:reference_id>/", views.reference_file, name="reference_file"),
    path("reference/<id:reference_id>/delete/", views.delete, name="delete_reference"),
]
