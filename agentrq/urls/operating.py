from django.urls import path

from agentrq.dashboard.views import audit, health

urlpatterns = [
    path("status/", health.status, name="status"),
    path("settings/audit/", audit.audit_log, name="audit_log"),
]
