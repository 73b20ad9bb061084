from django.urls import path, re_path

from agentrq.api import entry
from agentrq.dashboard.views.api_tokens import api_tokens

urlpatterns = [
    re_path(r"^api/v1(?![^/])", entry.api, name="api"),
    path("integrations/api/", api_tokens, name="api_tokens"),
]
