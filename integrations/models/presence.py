from django.db import models


class Presence(models.Model):
    """A web server or a worker that is running on this database."""

    # Empty for a worker.
    address = models.TextField(blank=True)
    lease_until = models.DateTimeField()
