from django.urls import path

from tasks.privacy import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/masking/", views.masking, name="masking"),
]
