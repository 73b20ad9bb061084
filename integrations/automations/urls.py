from django.urls import include, path

from integrations.automations import views

urlpatterns = [
    path("starts/<id:launch_id>/", views.launch_page, name="launch"),
    path("kept-files/<id:errand_file_id>/", views.errand_file, name="errand_file"),
    path("", include("integrations.automations.schedules.urls")),
    path("", include("integrations.automations.triggers.urls")),
]
