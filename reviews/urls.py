from django.urls import include, path

from reviews import views

urlpatterns = [
    path("review/", views.next_review, name="next_review"),
    path("review/<id:task_id>/", views.review, name="review"),
    path("verdicts/<id:verdict_id>/undo/", views.undo, name="undo"),
    path("verdicts/<id:verdict_id>/discard/<id:item_id>/", views.discard, name="discard"),
    path("", include("reviews.judge.urls")),
    path("", include("reviews.learning.urls")),
    path("", include("reviews.queue.urls")),
    path("", include("reviews.replay.urls")),
    path("", include("reviews.sampling.urls")),
    path("", include("reviews.scorecards.urls")),
]
