"""The review queue."""

from django.urls import path

from agentrq.dashboard.views import review_list, reviewing_together

urlpatterns = [
    path("review/list/", review_list.review_list, name="review_list"),
    path("review/batches/<id:batch_id>/undo/", review_list.undo, name="undo_batch"),
    path("review/limits/", reviewing_together.wait_limits, name="wait_limits"),
    path("review/<id:task_id>/skip/", reviewing_together.skip, name="skip_review"),
    path("review/<id:task_id>/take/", reviewing_together.take, name="take_review"),
    path("review/<id:task_id>/reservation/", reviewing_together.reservation, name="reservation"),
    path("workspaces/<id:workspace_id>/notes/", reviewing_together.notes, name="usual_notes"),
]
