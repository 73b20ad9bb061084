"""The Celery application. Its messages only wake workers; the database holds the work."""

import os

from celery import Celery

SWEEP_SECONDS = 1

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentrq.settings")
app = Celery("agentrq")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(related_name="jobs")
app.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": SWEEP_SECONDS, "options": {"expires": 10}}}
# Otherwise threads other than this one would get an unconfigured application.
app.set_default()
