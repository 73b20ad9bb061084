"""The site's addresses. Each app lists its own, and includes those of its features."""

from django.urls import include, path, re_path, register_converter
from django.urls.converters import StringConverter

from agentrq.api import api
from agentrq.dashboard import errors, views
from agentrq.ops import views as ops
from foundation.ids import ID_PATTERN


class IdConverter(StringConverter):
    regex = ID_PATTERN


class SeqConverter(StringConverter):
    regex = "[0-9]{1,9}"


register_converter(IdConverter, "id")
register_converter(SeqConverter, "seq")

urlpatterns = [
    path("", views.needs_you, name="home"),
    path("welcome/", views.welcome, name="welcome"),
    path("control/", views.control_room, name="control_room"),
    path("control/pause/", views.pause_all, name="pause_all"),
    path("healthz", ops.healthz, name="healthz"),
    path("status/", ops.status, name="status"),
    path("settings/audit/", ops.audit_log, name="audit_log"),
    re_path(r"^api/v1(?![^/])", api, name="api"),
    path("", include("tasks.urls")),
    path("", include("reviews.urls")),
    path("", include("workspaces.urls")),
    path("", include("supervision.urls")),
    path("", include("integrations.urls")),
    path("", include("foundation.llm.urls")),
]

handler400 = errors.bad_request
handler403 = errors.not_allowed
handler404 = errors.not_found
handler500 = errors.server_error
