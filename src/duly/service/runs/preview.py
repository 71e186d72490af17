"""Previewing what a run would do, without running it."""

from collections.abc import Mapping
from contextlib import closing
from datetime import date
from typing import Any

from duly.errors import Refused
from duly.model.runs.business_date import local_date
from duly.model.tasks.limit_checks import check_limits, check_subtasks
from duly.model.tasks.task import Task
from duly.service.context import TopicService, business_date_of
from duly.service.runs.arguments import checked_params
from duly.service.runs.parameters import ParameterCheck
from duly.service.runs.start_checks import named_file, refuse_external
from duly.service.views import Instant, View
from duly.store.definitions import revisions, tasks
from duly.store.runs import positions, task_status
from duly.transitions.definitions import catalog
from duly.transitions.runs import followers, windows


class Preview(View):
    """What a run would do."""

    task: str
    revision: int
    window_start: Instant | None
    window_end: Instant | None
    chunks_until: Instant | None
    """Where further chunks would take the watermark."""
    lines: list[str]


class PreviewService(TopicService):
    def preview(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        draft: bool = False,
        business_date: date | str | None = None,
    ) -> Preview:
        """Show the window and what would be read or touched, as seen from here. It runs no command or function."""
        from duly.execution.job import Job, Stop
        from duly.execution.launcher import Launcher
        from duly.execution.preview import preview
        from duly.execution.project_access import access_of
        from duly.execution.steps.transaction import NullReporter
        from duly.model.secrets import verbatim

        with self.ctx.read("editor" if draft else "operator") as tx:
            row = self.ctx.task(tx, task)
            number = row.draft if draft else row.revision
            if number is None or (body := revisions.get(tx, row.name, number)) is None:
                raise Refused(f"{row.name} has no draft." if draft else f"{row.name} is only a draft. Pass --draft.")
            spec = Task.model_validate(body.data())
            refuse_external(row.name, spec.external is not None)
            known, status = catalog.current(tx), task_status.get(tx, row.name)
            members = {step.task for step in spec.steps if step.task}
            members = members.union(
                *(known.subtask_pins[name].revisions for name in members & known.subtask_pins.keys())
            )
            subtasks = {
                name: Task.model_validate(each.data()) for name, each in revisions.deployed(tx, members).items()
            }
            subtask_pins = {name: each.revision or 0 for name, each in tasks.named(tx, members).items()}
            has_file = bool(spec.schedule and spec.schedule.file)
            check = ParameterCheck(tx, self.ctx.actor, row.name, body, subtask_pins, has_file=has_file)
            params = check.check(params)
            instants, stored = task_status.positions_of(tx, row.name), positions.of_task(tx, row.name)
            limit = followers.limit_of(tx, spec.window.follows) if spec.window else None
        values = {**spec.params, **verbatim(checked_params(params))}
        zone = spec.timezone or row.timezone
        schedule_zone = tasks.template_of(row.name, number, row).timezone
        day = business_date_of("today" if business_date is None else business_date, tx.now, schedule_zone)
        job = Job(row.name, 0, 1, tx.now, tx.now, values, zone, known.connections, Stop(), NullReporter(), day)
        job.access = access_of(limits := known.limits.get(spec.project))
        if limits:
            check_limits(spec, limits)
        check_subtasks(spec, subtasks, known.limits)
        job.positions, job.acquire_positions = instants, lambda: stored
        job.item = named_file(row.name, params) if has_file else None
        shown: dict[str, Any] = {"window_start": None, "window_end": None, "chunks_until": None}
        if spec.window:
            window = windows.upcoming(tx.now, spec, status.watermark if status else None, limit)
            if isinstance(window, str):
                return Preview.of(task=row.name, revision=number, lines=[window], **shown)
            job.window, job.lookback = (window.start, window.end), window.basis.watermark - window.start
            job.business_date = local_date(window.start, zone) if business_date is None else day
            goal = window.basis.goal
            shown = {"window_start": window.start, "window_end": window.end}
            shown["chunks_until"] = goal if goal > window.end else None
        with closing(Launcher(store_url=self.ctx.store.url, node_store=self.ctx.store.for_jobs)) as launcher:
            lines = preview(spec, job, launcher, subtasks)
        return Preview.of(task=row.name, revision=number, lines=[*check.warnings, *lines], **shown)
