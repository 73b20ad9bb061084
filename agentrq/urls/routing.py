from django.urls import path

from agentrq.dashboard.views import routing

urlpatterns = [path("settings/routing/", routing.routing, name="routing")]
