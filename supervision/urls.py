from django.urls import include, path

from supervision import views
from supervision.routing import views as routing
from supervision.threads import views as threads

urlpatterns = [
    path("settings/budgets/", views.account, name="budgets"),
    path("workspaces/<id:workspace_id>/budget/", views.of_workspace, name="workspace_budget"),
    path("requests/<id:request_id>/budget/", views.of_request, name="request_budget"),
    path("tasks/<id:task_id>/budget/", views.of_task, name="task_budget"),
    path("tasks/<id:task_id>/move/", views.move, name="move"),
    path("tasks/<id:task_id>/continue/", threads.continue_task, name="continue_task"),
    path("requests/<id:request_id>/continue/", threads.continue_request, name="continue_request"),
    path("settings/routing/", routing.routing, name="routing"),
    path("", include("supervision.cards.urls")),
    path("", include("supervision.insights.urls")),
    path("", include("supervision.plans.urls")),
    path("", include("supervision.proposals.urls")),
    path("", include("supervision.requests.urls")),
    path("", include("supervision.saved_plans.urls")),
]
