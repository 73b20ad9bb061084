from django.urls import path

from reviews.sampling import views

urlpatterns = [
    path("workspaces/<id:workspace_id>/sampled-review/", views.decide, name="sampled_review"),
]
