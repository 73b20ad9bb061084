from django.urls import path

from agentrq.dashboard.views import notices, webhooks

urlpatterns = [
    path("integrations/webhooks/", webhooks.webhooks, name="webhooks"),
    path("integrations/webhooks/<id:webhook_id>/", webhooks.webhook_page, name="webhook"),
    path("integrations/webhooks/<id:webhook_id>/act/", webhooks.act, name="act_on_webhook"),
    path("integrations/webhooks/deliveries/<id:delivery_id>/", webhooks.delivery_page, name="delivery"),
    path("integrations/notices/", notices.channels, name="channels"),
    path("integrations/notices/<id:channel_id>/", notices.channel_page, name="channel"),
    path("integrations/notices/<id:channel_id>/act/", notices.act, name="act_on_channel"),
]
