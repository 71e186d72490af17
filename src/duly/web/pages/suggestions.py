"""The names that the fields of a form offer as they are typed."""

from functools import cache
from zoneinfo import available_timezones

from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService

_MAX_TASKS = 500


def suggestions(service: Service) -> dict[str, list[str]]:
    """Return the names of each kind that a field's `suggest` may ask for."""
    choices = TaskListService(context_of(service)).choices(max_tasks=_MAX_TASKS)
    names = {"project": choices.projects, "category": choices.categories, "task": choices.tasks, "zone": _zones()}
    for each in service.definitions():
        names[each.kind] = sorted({*names.get(each.kind, ()), each.name})
    return names


@cache
def _zones() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")
