from django.urls import re_path

from agentrq.api import entry

urlpatterns = [
    re_path(r"^api/v1(?![^/])", entry.api, name="api"),
]
