from django.urls import path

from integrations.automations import views

urlpatterns = [
    path("starts/<id:launch_id>/", views.launch_page, name="launch"),
    path("kept-files/<id:errand_file_id>/", views.automation_file, name="errand_file"),
    path("schedules/", views.schedule_list, name="schedules"),
    path("schedules/new/", views.edit_schedule, name="new_schedule"),
    path("schedules/preview/", views.preview_schedule, name="preview_schedule"),
    path("schedules/<id:schedule_id>/", views.schedule_page, name="schedule"),
    path("schedules/<id:schedule_id>/edit/", views.edit_schedule, name="edit_schedule"),
    path("schedules/<id:schedule_id>/pause/", views.pause_schedule, name="pause_schedule"),
    path("schedules/<id:schedule_id>/run/", views.run_schedule, name="run_schedule"),
    path("schedules/<id:schedule_id>/delete/", views.delete_schedule, name="delete_schedule"),
    path("integrations/triggers/", views.trigger_list, name="triggers"),
    path("integrations/triggers/new/", views.edit_trigger, name="new_trigger"),
    path("integrations/triggers/<id:trigger_id>/", views.trigger_page, name="trigger"),
    path("integrations/triggers/<id:trigger_id>/edit/", views.edit_trigger, name="edit_trigger"),
    path("integrations/triggers/<id:trigger_id>/change/", views.change_trigger, name="change_trigger"),
    path("integrations/triggers/<id:trigger_id>/subscribe/", views.subscribe, name="subscribe"),
    path("integrations/subscriptions/<id:subscription_id>/", views.subscription_page, name="subscription"),
    path("integrations/firings/<id:firing_id>/payload.txt", views.payload_text, name="payload_text"),
    path("hooks/<slug:secret>", views.hook, name="hook"),
]
