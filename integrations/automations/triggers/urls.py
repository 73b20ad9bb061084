from django.urls import path

from integrations.automations.triggers import views

urlpatterns = [
    path("integrations/triggers/", views.trigger_list, name="triggers"),
    path("integrations/triggers/new/", views.edit, name="new_trigger"),
    path("integrations/triggers/<id:trigger_id>/", views.trigger_page, name="trigger"),
    path("integrations/triggers/<id:trigger_id>/edit/", views.edit, name="edit_trigger"),
    path("integrations/triggers/<id:trigger_id>/change/", views.change, name="change_trigger"),
    path("integrations/triggers/<id:trigger_id>/subscribe/", views.subscribe, name="subscribe"),
    path("integrations/subscriptions/<id:subscription_id>/", views.subscription_page, name="subscription"),
    path("integrations/firings/<id:firing_id>/payload.txt", views.payload_text, name="payload_text"),
    path("hooks/<slug:secret>", views.hook, name="hook"),
]
