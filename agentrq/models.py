from django.db import models


class Heartbeat(models.Model):
    """A worker process that has lately run the sweep, which shows that beat and the broker work too."""

    # Its host and its process id.
    process = models.CharField(primary_key=True, max_length=300)
    version = models.CharField(max_length=40)
    seen_at = models.DateTimeField()
