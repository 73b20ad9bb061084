"""The supervisor's reviews."""

from django.urls import path

from agentrq.dashboard.views import judging

urlpatterns = [
    path("settings/judging/", judging.overview, name="judging"),
    path("review/spot-check/", judging.spot_check, name="spot_check"),
]
