from django.urls import path

from supervision.routing import views

urlpatterns = [
    path("settings/routing/", views.routing, name="routing"),
]
