from django.http import HttpRequest, JsonResponse
from django.urls import path

from shop.jobs import scheduler
from shop.models import Reading


def overview(request: HttpRequest) -> JsonResponse:
    readings = Reading.objects.order_by("-due_at").values("due_at", "load")[:100]
    return JsonResponse({"nodes": len(scheduler.nodes()), "health": scheduler.health(), "readings": list(readings)})


urlpatterns = [path("", overview)]
