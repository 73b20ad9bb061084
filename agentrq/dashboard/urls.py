from django.urls import path

from agentrq.dashboard import views

urlpatterns = [
    path("", views.needs_you, name="home"),
    path("welcome/", views.welcome, name="welcome"),
    path("control/", views.control_room, name="control_room"),
    path("control/pause/", views.pause_all, name="pause_all"),
]
