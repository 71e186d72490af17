from contextlib import suppress

from django.conf import settings
from django.db import connection, transaction
from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.views.decorators.http import require_POST

import duly
from shop.jobs import remind, scheduler
from shop.models import Cart, Reading


@require_POST
@transaction.atomic
def add_item(request: HttpRequest, email: str) -> JsonResponse:
    """Each item moves the cart's one reminder, to three days from now."""
    cart, _ = Cart.objects.select_for_update().get_or_create(email=email)
    cart.items += 1
    cart.save()
    run = scheduler.run(
        remind,
        params={"cart_id": cart.id},
        due=settings.REMIND_AFTER,
        key=f"cart:{cart.id}",
        replace=True,
        connection=connection,
    )
    return JsonResponse({"items": cart.items, "reminder_at": run.due_at})


@require_POST
@transaction.atomic
def check_out(request: HttpRequest, email: str) -> JsonResponse:
    cart = get_object_or_404(Cart, email=email)
    with suppress(duly.NotFound):  # it has been sent
        scheduler.cancel(key=f"cart:{cart.id}", connection=connection)
    cart.delete()
    return JsonResponse({"bought": cart.items})


def overview(request: HttpRequest) -> JsonResponse:
    readings = Reading.objects.order_by("-due_at").values("due_at", "load")[:100]
    return JsonResponse({"nodes": len(scheduler.nodes()), "health": scheduler.health(), "readings": list(readings)})


urlpatterns = [path("", overview), path("carts/<email>", add_item), path("carts/<email>/checkout", check_out)]
