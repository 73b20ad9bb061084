from django.urls import path

from supervision.insights.views import supervisor, workers

urlpatterns = [
    path("insights/", workers.workers, name="insights"),
    path("insights/workers.csv", workers.export, name="insights_csv"),
    path("insights/tasks/", workers.tasks, name="insights_tasks"),
    path("insights/workers/<id:workspace_id>/", workers.worker, name="worker_insights"),
    path("insights/reasons/<id:verdict_id>/", workers.reason, name="insights_reason"),
    path("insights/supervisor/", supervisor.overview, name="supervisor_insights"),
    path("insights/supervisor/requests/", supervisor.requests, name="insights_requests"),
    path("insights/supervisor/guesses/", supervisor.guesses, name="insights_guesses"),
    path("insights/supervisor/briefs/", supervisor.briefs, name="insights_briefs"),
]
