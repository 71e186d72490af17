"""Internal methods that were released as part of `duly.Scheduler`. They keep working, and stay out of the docs.

Duly's own code calls the topic services instead. Add nothing here.
"""

from duly.service.definitions.apply import DefinitionService
from duly.service.definitions.edit import EditService
from duly.service.facade import Service, delegate
from duly.service.tasks.list import TaskListService


class CompatibleService(Service):
    """The public API, and the internal methods that were released with it."""

    apply_program = delegate(DefinitionService.apply_program)
    facets = delegate(TaskListService.facets)
    review_schedule = delegate(EditService.review_schedule)
    save_schedule = delegate(EditService.save_schedule)
    save_task = delegate(EditService.save_task)
    task_page = delegate(TaskListService.task_page)
