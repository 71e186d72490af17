"""The running command's context: the flags that all commands share, and the services on the store that they name."""

from contextvars import ContextVar
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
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

current: ContextVar[typer.Context] = ContextVar("current")


def remember(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> Any:
    """Keep a flag in `meta`, which the whole command line shares: it counts wherever it stands, and the last wins."""
    if value is not None:
        ctx.meta[f"duly.{param.name}"] = value
    return value


def shared_flag(name: str) -> Any:
    return current.get().meta.get(f"duly.{name}")


def wants_json() -> bool:
    return bool(shared_flag("as_json"))


def store_flags() -> dict[str, Any]:
    """Return the values of `--db` and `--db-schema`, by the names of their settings."""
    return {name: shared_flag(name) for name in ("database_url", "db_schema")}


def needs_no_node() -> None:
    """Skip the warning about missing nodes, for a command that this time only reads or does the work itself."""
    current.get().meta["duly.needs_no_node"] = True


def needs_no_store() -> None:
    """Skip the warning about a missing store, for a command that is also meant for use without one."""
    current.get().meta["duly.needs_no_store"] = True


def creates_store() -> None:
    """Let the command create a missing store. The others act only on what is stored, and so would find nothing."""
    services.context.store.may_create = True


def usage_error(message: str) -> NoReturn:
    """Print the command's usage and the message, and exit with 2."""
    current.get().fail(message)


def _lazy(module: str, name: str) -> Any:
    return property(lambda self: getattr(import_module(f"duly.service.{module}"), name)(self.context))


class Services:
    """The topic services. Each is imported on first use, so that a command loads only what it needs."""

    accounts: "AccountService" = _lazy("auth.accounts", "AccountService")
    alerts: "AlertService" = _lazy("alerts", "AlertService")
    approvals: "ApprovalService" = _lazy("runs.approvals", "ApprovalService")
    backfills: "BackfillService" = _lazy("tasks.backfills", "BackfillService")
    clone_delete: "CloneDeleteService" = _lazy("definitions.clone_delete", "CloneDeleteService")
    definitions: "DefinitionService" = _lazy("definitions.apply", "DefinitionService")
    doctor: "DoctorService" = _lazy("admin.doctor", "DoctorService")
    drafts: "DraftService" = _lazy("definitions.drafts", "DraftService")
    explain: "ExplainService" = _lazy("explain.why", "ExplainService")
    forecast: "ForecastService" = _lazy("explain.forecast", "ForecastService")
    graphs: "GraphService" = _lazy("explain.graph", "GraphService")
    import_export: "ImportExportService" = _lazy("definitions.import_export", "ImportExportService")
    locks: "LockService" = _lazy("admin.locks", "LockService")
    logs: "LogService" = _lazy("history.logs", "LogService")
    marks: "MarkService" = _lazy("runs.mark", "MarkService")
    nodes: "NodeService" = _lazy("admin.nodes", "NodeService")
    pause: "PauseService" = _lazy("tasks.pause", "PauseService")
    pings: "PingService" = _lazy("triggers.pings", "PingService")
    preview: "PreviewService" = _lazy("runs.preview", "PreviewService")
    reports: "ReportService" = _lazy("explain.report", "ReportService")
    retries: "RetryService" = _lazy("runs.retry", "RetryService")
    run_queries: "RunQueryService" = _lazy("runs.queries", "RunQueryService")
    runs: "RunService" = _lazy("runs.commands", "RunService")
    start: "StartService" = _lazy("runs.start", "StartService")
    storage: "StorageService" = _lazy("admin.purge_backup", "StorageService")
    task_list: "TaskListService" = _lazy("tasks.list", "TaskListService")
    tasks: "TaskService" = _lazy("tasks.show", "TaskService")
    timed_pauses: "TimedPauseService" = _lazy("tasks.timed_pauses", "TimedPauseService")
    timetable_queries: "TimetableQueryService" = _lazy("timetables.queries", "TimetableQueryService")
    timetables: "TimetableService" = _lazy("timetables.commands", "TimetableService")
    trends: "TrendService" = _lazy("history.trends", "TrendService")
    watermarks: "WatermarkService" = _lazy("tasks.watermarks", "WatermarkService")

    @property
    def context(self) -> "ServiceContext":
        """The context that the services share. Its store is opened once, and closed when the command ends."""
        from duly.app.settings import load_settings, open_store
        from duly.service.context import ServiceContext

        ctx = current.get()
        if "duly.context" not in ctx.meta:
            settings = load_settings(**store_flags())
            store = open_store(settings)
            store.may_create = False
            ctx.meta["duly.context"] = ServiceContext(store, settings)
            ctx.find_root().call_on_close(store.close)
        context: ServiceContext = ctx.meta["duly.context"]
        return context


services = Services()
