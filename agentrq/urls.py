"""The site's addresses. Each app lists its own, and includes those of its features."""

from django.urls import include, path, re_path, register_converter
from django.urls.converters import StringConverter

from agentrq.api import api
from agentrq.dashboard import errors
from foundation.ids import ID_PATTERN


class IdConverter(StringConverter):
    regex = ID_PATTERN


class SeqConverter(StringConverter):
    regex = "[0-9]{1,9}"


register_converter(IdConverter, "id")
register_converter(SeqConverter, "seq")

urlpatterns = [
    path("", include("agentrq.dashboard.urls")),
    path("", include("agentrq.ops.urls")),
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
