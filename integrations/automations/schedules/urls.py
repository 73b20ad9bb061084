from django.urls import path

from integrations.automations.schedules import views

urlpatterns = [
    path("schedules/", views.schedule_list, name="schedules"),
    path("schedules/new/", views.edit, name="new_schedule"),
    path("schedules/preview/", views.preview, name="preview_schedule"),
    path("schedules/<id:schedule_id>/", views.schedule_page, name="schedule"),
    path("schedules/<id:schedule_id>/edit/", views.edit, name="edit_schedule"),
    path("schedules/<id:schedule_id>/pause/", views.pause, name="pause_schedule"),
    path("schedules/<id:schedule_id>/run/", views.run, name="run_schedule"),
    path("schedules/<id:schedule_id>/delete/", views.delete, name="delete_schedule"),
]
