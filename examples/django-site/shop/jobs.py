"""Importing this starts nothing and opens no database, so views and management commands may do it freely."""

import os

from django.conf import settings
from django.db import connections

import duly
from shop.models import Reading

scheduler = duly.Scheduler(settings.DULY_DATABASE_URL, concurrency=2)


# A job's process calls `setup` before it imports this module, and so the models.
@scheduler.task(schedule="every 1s", setup="django:setup", timeout="1m")
def measure(ctx: duly.Context) -> None:
    """Record the machine's load."""
    try:
        Reading.objects.create(due_at=ctx.due_at, load=os.getloadavg()[0])
        ctx.count(written=1)
    finally:
        connections.close_all()  # as Django does after a request: the process lives on, and they would go stale
