from agentrq.dashboard.views import errors
from agentrq.urls import converters  # noqa: F401 - registers them before any route names one

# isort: split
from agentrq.urls import budgets, core, imports, judging, requests, routing

urlpatterns = [
    each for module in (core, requests, routing, judging, budgets, imports) for each in module.urlpatterns
]

handler400 = errors.bad_request
handler403 = errors.not_allowed
handler404 = errors.not_found
