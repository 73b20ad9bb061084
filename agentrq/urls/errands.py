"""Schedules and triggers."""

from django.urls import path

from agentrq.dashboard.views import errands, hooks, schedules, triggers

urlpatterns = [
    path("schedules/", schedules.schedule_list, name="schedules"),
    path("schedules/new/", schedules.edit, name="new_schedule"),
    path("schedules/preview/", schedules.preview, name="preview_schedule"),
    path("schedules/<id:schedule_id>/", schedules.schedule_page, name="schedule"),
    path("schedules/<id:schedule_id>/edit/", schedules.edit, name="edit_schedule"),
    path("schedules/<id:schedule_id>/pause/", schedules.pause, name="pause_schedule"),
    path("schedules/<id:schedule_id>/run/", schedules.run, name="run_schedule"),
    path("schedules/<id:schedule_id>/delete/", schedules.delete, name="delete_schedule"),
    path("starts/<id:launch_id>/", errands.launch_page, name="launch"),
    path("kept-files/<id:errand_file_id>/", errands.errand_file, name="errand_file"),
    path("integrations/triggers/", triggers.trigger_list, name="triggers"),
    path("integrations/triggers/new/", triggers.edit, name="new_trigger"),
    path("integrations/triggers/<id:trigger_id>/", triggers.trigger_page, name="trigger"),
    path("integrations/triggers/<id:trigger_id>/edit/", triggers.edit, name="edit_trigger"),
    path("integrations/triggers/<id:trigger_id>/change/", triggers.change, name="change_trigger"),
    path("integrations/triggers/<id:trigger_id>/subscribe/", triggers.subscribe, name="subscribe"),
    path("integrations/subscriptions/<id:subscription_id>/", triggers.subscription_page, name="subscription"),
    path("integrations/firings/<id:firing_id>/payload.txt", triggers.payload_text, name="payload_text"),
    path("hooks/<slug:secret>", hooks.hook, name="hook"),
]
