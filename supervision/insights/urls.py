from django.urls import path

from supervision.insights import views

urlpatterns = [
    path("insights/", views.workers, name="insights"),
    path("insights/workers.csv", views.export, name="insights_csv"),
    path("insights/tasks/", views.tasks, name="insights_tasks"),
    path("insights/workers/<id:workspace_id>/", views.worker, name="worker_insights"),
    path("insights/reasons/<id:verdict_id>/", views.reason, name="insights_reason"),
    path("insights/spend/", views.spend, name="insights_spend"),
    path("insights/spend/<id:thread_id>/", views.thread_cost, name="thread_cost"),
    path("insights/supervisor/", views.supervisor_overview, name="supervisor_insights"),
    path("insights/supervisor/requests/", views.requests, name="insights_requests"),
    path("insights/supervisor/guesses/", views.guesses, name="insights_guesses"),
    path("insights/supervisor/briefs/", views.briefs, name="insights_briefs"),
]
