from django.urls import path

from agentrq.dashboard.views import bulk, imports

urlpatterns = [
    path("imports/", bulk.upload, name="new_import"),
    path("imports/<id:import_id>/", bulk.detail, name="import"),
    path("imports/<id:import_id>/cancel/", bulk.cancel, name="cancel_import"),
    path("workspaces/<id:workspace_id>/import-examples/", imports.examples, name="import_examples"),
]
