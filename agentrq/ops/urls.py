from django.urls import path

from agentrq.ops import views

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("status/", views.status, name="status"),
    path("settings/audit/", views.audit_log, name="audit_log"),
]
