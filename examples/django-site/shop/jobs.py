"""Importing this starts nothing and opens no database, so views and management commands may do it freely."""

import os
from collections.abc import Callable

from django.conf import settings
from django.core.mail import send_mail
from django.db import connection

import duly
from shop.models import Cart, Reading

scheduler = duly.Scheduler(settings.DULY_DATABASE_URL, concurrency=4)


@scheduler.middleware
def close_connection(ctx: duly.Context, call: Callable[[], object]) -> object:
    """As Django does after a request: the job's process lives on, and its connection would go stale."""
    try:
        return call()
    finally:
        if not connection.in_atomic_block:  # a test's transaction must stay
            connection.close()


# A job's process calls `setup` before it imports this module, and so the models.
@scheduler.task(setup="django:setup", concurrency=4, retries={"count": 3, "delay": "10m"}, keep_runs=100_000)
def remind(cart_id: int) -> None:
    """Remind a customer of a cart that they have left."""
    cart = Cart.objects.get(id=cart_id)
    send_mail("Your cart is waiting", f"It holds {cart.items} items.", "shop@example.com", [cart.email])


@scheduler.task(schedule="every 1s", setup="django:setup", timeout="1m")
def measure(ctx: duly.Context) -> None:
    """Record the machine's load."""
    Reading.objects.create(due_at=ctx.due_at, load=os.getloadavg()[0])
    ctx.count(written=1)
