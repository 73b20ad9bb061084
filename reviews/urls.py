from django.urls import include, path

from reviews import views
from reviews.answers import views as answers
from reviews.diffs import views as diffs
from reviews.judge import views as judge
from reviews.sampling import views as sampling
from reviews.scorecards import views as scorecards

urlpatterns = [
    path("review/", views.next_review, name="next_review"),
    path("review/<id:task_id>/", views.review, name="review"),
    path("verdicts/<id:verdict_id>/undo/", views.undo, name="undo"),
    path("verdicts/<id:verdict_id>/discard/<id:item_id>/", views.discard, name="discard"),
    path("outputs/<id:output_id>/diff/", diffs.diff, name="diff"),
    path("attachments/<id:attachment_id>/diff/", diffs.attached_diff, name="attached_diff"),
    path("tasks/<id:task_id>/answers/<seq:seq>/keep/", answers.keep, name="keep_answer"),
    path("settings/judging/", judge.overview, name="judging"),
    path("review/spot-check/", judge.spot_check, name="spot_check"),
    path("workspaces/<id:workspace_id>/sampled-review/", sampling.decide, name="sampled_review"),
    path("workspaces/<id:workspace_id>/scorecard/changes/", scorecards.changes, name="memory_changes"),
    path("workspaces/<id:workspace_id>/scorecard/", scorecards.scorecard, name="scorecard"),
    path("", include("reviews.comments.urls")),
    path("", include("reviews.learning.urls")),
    path("", include("reviews.queue.urls")),
    path("", include("reviews.replay.urls")),
]
