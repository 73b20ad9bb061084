from django.urls import path

from agentrq.dashboard.views import insights, supervisor_insights

urlpatterns = [
    path("insights/", insights.workers, name="insights"),
    path("insights/workers.csv", insights.export, name="insights_csv"),
    path("insights/tasks/", insights.tasks, name="insights_tasks"),
    path("insights/workers/<id:workspace_id>/", insights.worker, name="worker_insights"),
    path("insights/reasons/<id:verdict_id>/", insights.reason, name="insights_reason"),
    path("insights/supervisor/", supervisor_insights.overview, name="supervisor_insights"),
    path("insights/supervisor/requests/", supervisor_insights.requests, name="insights_requests"),
    path("insights/supervisor/guesses/", supervisor_insights.guesses, name="insights_guesses"),
    path("insights/supervisor/briefs/", supervisor_insights.briefs, name="insights_briefs"),
]
