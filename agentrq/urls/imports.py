from django.urls import path

from agentrq.dashboard.views import imports

urlpatterns = [
    path("workspaces/<id:workspace_id>/import-examples/", imports.examples, name="import_examples"),
]
