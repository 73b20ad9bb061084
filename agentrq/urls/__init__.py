from agentrq.dashboard.views import errors
from agentrq.urls import converters  # noqa: F401 - registers them before any route names one

# isort: split
from agentrq.urls import (
    api,
    autonomy,
    budgets,
    core,
    errands,
    finding,
    growth,
    imports,
    insights,
    judging,
    memory,
    operating,
    outlets,
    privacy,
    queue,
    reference,
    replays,
    requests,
    routing,
    tools,
)

_MODULES = (
    core,
    api,
    requests,
    routing,
    reference,
    judging,
    budgets,
    tools,
    imports,
    finding,
    growth,
    memory,
    operating,
    outlets,
    privacy,
    replays,
    queue,
    autonomy,
    insights,
    errands,
)
urlpatterns = [each for module in _MODULES for each in module.urlpatterns]

handler400 = errors.bad_request
handler403 = errors.not_allowed
handler404 = errors.not_found
handler500 = errors.server_error
