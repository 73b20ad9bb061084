from django.urls import path

from reviews.judge import views

urlpatterns = [
    path("settings/judging/", views.overview, name="judging"),
    path("review/spot-check/", views.spot_check, name="spot_check"),
]
