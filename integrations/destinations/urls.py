from django.urls import path

from integrations.destinations import views

urlpatterns = [
    path("integrations/webhooks/", views.webhook_list, name="webhooks"),
    path("integrations/webhooks/<id:webhook_id>/", views.webhook_page, name="webhook"),
    path("integrations/webhooks/<id:webhook_id>/act/", views.act_on_webhook, name="act_on_webhook"),
    path("integrations/webhooks/deliveries/<id:delivery_id>/", views.delivery_page, name="delivery"),
    path("integrations/notices/", views.channel_list, name="channels"),
    path("integrations/notices/<id:channel_id>/", views.channel_page, name="channel"),
    path("integrations/notices/<id:channel_id>/act/", views.act_on_channel, name="act_on_channel"),
]
