from django.urls import path

from reviews.queue import views

urlpatterns = [
    path("review/list/", views.review_list, name="review_list"),
    path("review/batches/<id:batch_id>/undo/", views.undo, name="undo_batch"),
    path("review/limits/", views.wait_limits, name="wait_limits"),
    path("review/<id:task_id>/skip/", views.skip, name="skip_review"),
    path("review/<id:task_id>/take/", views.take, name="take_review"),
    path("review/<id:task_id>/reservation/", views.reservation, name="reservation"),
    path("workspaces/<id:workspace_id>/notes/", views.notes, name="usual_notes"),
]
