"""The yardstick for throughput: a Celery job that claims a row and writes five, through Django's ORM.

As a program, it queues COUNT jobs, and then works on them with THREADS threads.
"""

import os
import sys

import django
import environ
from celery import Celery
from django.conf import settings
from django.db import connection, models
from django.utils import timezone

_options = {"OPTIONS": {"pool": {"min_size": 1, "max_size": 10}}, "CONN_HEALTH_CHECKS": True}
settings.configure(DATABASES={"default": environ.Env.db_url_config(os.environ["DATABASE_URL"]) | _options})
django.setup()
app = Celery("bare", broker=os.environ["REDIS_URL"])
app.conf.update(task_ignore_result=True, task_default_queue="bare", worker_prefetch_multiplier=0)


class Job(models.Model):
    is_claimed = models.BooleanField(default=False)

    class Meta:
        app_label = "bare"


class Line(models.Model):
    job = models.ForeignKey(Job, on_delete=models.CASCADE)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "bare"


@app.task(name="do_job")
def do_job(job_id: int) -> None:
    if Job.objects.filter(pk=job_id, is_claimed=False).update(is_claimed=True):
        for number in range(5):
            Line.objects.create(job_id=job_id, text=f"Line {number}")
    connection.close()


if __name__ == "__main__":
    count, threads = map(int, sys.argv[1:])
    with connection.schema_editor() as editor:
        editor.create_model(Job)
        editor.create_model(Line)
    for job in Job.objects.bulk_create(Job() for _ in range(count)):
        do_job.delay(job.pk)
    connection.close()
    print("Queued.", flush=True)
    alone = {"without_heartbeat": True, "without_gossip": True, "without_mingle": True}
    app.WorkController(pool_cls="threads", concurrency=threads, **alone).start()
