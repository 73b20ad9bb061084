from django.urls import path

from integrations.imports import views

urlpatterns = [
    path("imports/", views.upload, name="new_import"),
    path("imports/<id:import_id>/", views.detail, name="import"),
    path("imports/<id:import_id>/cancel/", views.cancel, name="cancel_import"),
    path("workspaces/<id:workspace_id>/import-examples/", views.examples, name="import_examples"),
]
