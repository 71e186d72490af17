"""The public API in one class. Each method is documented and implemented in the topic service that it names."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from duly.model.permissions import Actor
from duly.model.settings import Settings
from duly.service.admin.doctor import DoctorService
from duly.service.admin.locks import LockService
from duly.service.admin.nodes import NodeService
from duly.service.admin.purge_backup import StorageService
from duly.service.alerts import AlertService
from duly.service.auth.accounts import AccountService
from duly.service.context import ServiceContext
from duly.service.definitions.apply import DefinitionService
from duly.service.definitions.clone_delete import CloneDeleteService
from duly.service.definitions.drafts import DraftService
from duly.service.definitions.import_export import ImportExportService
from duly.service.explain.forecast import ForecastService
from duly.service.explain.graph import GraphService
from duly.service.explain.report import ReportService
from duly.service.explain.why import ExplainService
from duly.service.history.logs import LogService
from duly.service.history.trends import TrendService
from duly.service.runs.approvals import ApprovalService
from duly.service.runs.commands import RunService
from duly.service.runs.mark import MarkService
from duly.service.runs.preview import PreviewService
from duly.service.runs.queries import RunQueryService
from duly.service.runs.retry import RetryService
from duly.service.runs.start import StartService
from duly.service.tasks.backfills import BackfillService
from duly.service.tasks.list import TaskListService
from duly.service.tasks.pause import PauseService
from duly.service.tasks.show import TaskService
from duly.service.tasks.timed_pauses import TimedPauseService
from duly.service.tasks.watermarks import WatermarkService
from duly.service.timetables.commands import TimetableService
from duly.service.timetables.queries import TimetableQueryService
from duly.service.triggers.pings import PingService
from duly.store.database import Store

P = ParamSpec("P")
R = TypeVar("R")


def delegate(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """Turn a topic service's method into one of the facade, with the same signature and docstring."""
    topic = getattr(inspect.getmodule(method), method.__qualname__.partition(".")[0])

    @wraps(method)
    def call(self: "Service", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return method(topic(context_of(self)), *args, **kwargs)

    return call


def context_of(service: "Service") -> ServiceContext:
    """Return the context behind a facade, for Duly's own use of what is not public."""
    return service._context


def with_context(service: "Service", context: ServiceContext) -> "Service":
    """Return a copy of a facade that works with another context."""
    other = copy.copy(service)
    other._context = context
    return other


class Service:
    """Every operation that users can ask for, checked against one caller's permissions."""

    def __init__(self, store: Store, settings: Settings, actor: Actor | None = None) -> None:
        self._context = ServiceContext(store, settings, actor or Actor.local())

    @property
    def settings(self) -> Settings:
        return self._context.settings

    @property
    def actor(self) -> Actor:
        return self._context.actor

    def acting_as(self, actor: Actor) -> Self:
        """Return a copy on the same store, with this caller's permissions and name in the audit trail."""
        other = copy.copy(self)
        other._context = replace(self._context, actor=actor)
        return other

    # Definitions
    apply = delegate(DefinitionService.apply)
    define = delegate(DefinitionService.define)
    apply_changed = delegate(DefinitionService.apply_changed)
    validate = delegate(DefinitionService.validate)
    deploy = delegate(DefinitionService.deploy)
    discard_draft = delegate(DraftService.discard_draft)
    unschedule = delegate(DefinitionService.unschedule)
    history = delegate(DefinitionService.history)
    clone = delegate(CloneDeleteService.clone)
    delete = delegate(CloneDeleteService.delete)
    export = delegate(ImportExportService.export)
    export_runs = delegate(ImportExportService.export_runs)
    import_files = delegate(ImportExportService.import_files)
    import_text = delegate(ImportExportService.import_text)
    convert = delegate(ImportExportService.convert)

    # Tasks
    tasks = delegate(TaskListService.tasks)
    show = delegate(TaskService.show)
    next = delegate(TaskService.next)
    definitions = delegate(TaskService.definitions)
    audit = delegate(TaskService.audit)
    pause = delegate(PauseService.pause)
    resume = delegate(PauseService.resume)
    own_pauses = delegate(PauseService.own_pauses)
    timed_pauses = delegate(TimedPauseService.timed_pauses)
    cancel_pauses = delegate(TimedPauseService.cancel_pauses)
    watermark = delegate(WatermarkService.watermark)
    set_watermark = delegate(WatermarkService.set_watermark)
    reset_positions = delegate(WatermarkService.reset_positions)
    backfill = delegate(BackfillService.backfill)
    cancel_backfill = delegate(BackfillService.cancel_backfill)
    ping_url = delegate(PingService.ping_url)

    # Runs
    run = delegate(StartService.run)
    run_many = delegate(StartService.run_many)
    cancel = delegate(RunService.cancel)
    retry = delegate(RetryService.retry)
    mark = delegate(MarkService.mark)
    approve = delegate(ApprovalService.approve)
    reject = delegate(ApprovalService.reject)
    runs = delegate(RunQueryService.runs)
    show_run = delegate(RunQueryService.show_run)
    preview = delegate(PreviewService.preview)

    # Timetables
    timetables = delegate(TimetableQueryService.timetables)
    show_timetable = delegate(TimetableQueryService.show_timetable)
    timetable_periods = delegate(TimetableQueryService.timetable_periods)
    start_timetable = delegate(TimetableService.start_timetable)
    stop_timetable = delegate(TimetableService.stop_timetable)
    suspend_timetable = delegate(TimetableService.suspend_timetable)
    resume_timetable = delegate(TimetableService.resume_timetable)
    reset_timetable_entry = delegate(TimetableService.reset_timetable_entry)
    run_timetable_entry = delegate(TimetableService.run_timetable_entry)
    set_timetable_entry = delegate(TimetableService.set_timetable_entry)

    # Explanations and history
    report = delegate(ReportService.report)
    send_report = delegate(ReportService.send_report)
    why = delegate(ExplainService.why)
    forecast = delegate(ForecastService.forecast)
    graph = delegate(GraphService.graph)
    run_graph = delegate(GraphService.run_graph)
    logs = delegate(LogService.logs)
    log_follower = delegate(LogService.log_follower)
    follow_logs = delegate(LogService.follow_logs)
    trends = delegate(TrendService.trends)
    hints = delegate(TrendService.hints)

    # Alerts
    alerts = delegate(AlertService.alerts)
    resend_alerts = delegate(AlertService.resend_alerts)
    dismiss_alerts = delegate(AlertService.dismiss_alerts)
    test_channel = delegate(AlertService.test_channel)

    # Administration
    doctor = delegate(DoctorService.doctor)
    nodes = delegate(NodeService.nodes)
    live_roles = delegate(NodeService.live_roles)
    drain = delegate(NodeService.drain)
    reload = delegate(NodeService.reload)
    locks = delegate(LockService.locks)
    hold_lock = delegate(LockService.hold_lock)
    free_lock = delegate(LockService.free_lock)
    purge = delegate(StorageService.purge)
    backup = delegate(StorageService.backup)

    # Users and tokens
    users = delegate(AccountService.users)
    create_user = delegate(AccountService.create_user)
    update_user = delegate(AccountService.update_user)
    delete_user = delegate(AccountService.delete_user)
    tokens = delegate(AccountService.tokens)
    create_token = delegate(AccountService.create_token)
    revoke_token = delegate(AccountService.revoke_token)
