"""Exporting definitions and runs, and importing definitions from task files, tables and crontabs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from duly.errors import BadValue, InvalidDefinition, Problem, Refused
from duly.formats.crontab.placement import ANYWHERE, Placement
from duly.formats.crontab.reader import Crontab, Existing, read_crontabs
from duly.formats.spreadsheet import read_tasks_csv
from duly.formats.task_files import FORMATS, read_bytes, read_text
from duly.model.bundle import Bundle, Entry, Kind
from duly.model.tasks.references import references
from duly.model.tasks.task import Task
from duly.service.context import TopicService, When, one_of
from duly.service.definitions.apply import apply_bundle
from duly.service.definitions.diff import Applied
from duly.service.definitions.validate import ApplyOptions
from duly.service.runs.queries import RunQueryService
from duly.service.tasks.show import may_read, redacted
from duly.service.transactions import retried
from duly.store.definitions import revisions, shared_definitions
from duly.store.definitions import tasks as stored_tasks
from duly.store.transaction import Tx

IMPORT_FORMATS = ("yaml", "json", "toml", "csv", "crontab", "system-crontab")
_BY_SUFFIX = {**FORMATS, ".csv": "csv", ".tsv": "csv", ".cron": "crontab", ".crontab": "crontab"}
MAX_RUNS = 100_000
_EXPORT_FORMATS = ("yaml", "json", "csv")
_RUN_COLUMNS = (
    "id", "task", "state", "reason", "count", "attempt", "worker", "exit_code", "due_at", "started_at", "ended_at",
    "duration", "window_start", "window_end", "rows_read", "rows_written", "errors", "origin", "project", "message",
    "business_date", "key",
)  # fmt: skip

Definitions = dict[Kind, dict[str, Mapping[str, Any]]]


class ImportExportService(TopicService):
    def export(self, *tasks: str, format: str = "yaml") -> str:
        """Export these tasks and all that they depend on, or every definition, as YAML, JSON or CSV.

        References to secrets stay unresolved, and what the caller may not see is left out. Write the text as UTF-8
        with no translation of line ends.
        """
        format = one_of(format, _EXPORT_FORMATS, "format to export")
        found: Definitions = defaultdict(dict)
        with self.ctx.read() as tx:
            names = [row.name for row in self.ctx.tasks(tx, tasks)]
            names = names or stored_tasks.names(tx, self.ctx.actor.visibility)
            needed = self._gather_tasks(tx, names, found["task"])
            for row in shared_definitions.everything(tx):
                hidden = row.kind == "timetable" or (row.kind == "project" and not self.ctx.actor.sees(row.name))
                hidden = hidden and self.ctx.actor.projects is not None
                if ((row.kind, row.name) in needed or not tasks) and may_read(self.ctx.actor, row.kind) and not hidden:
                    found[row.kind][row.name] = redacted(self.ctx.actor, row.body)
        return _as_text(found, format)

    def export_runs(
        self,
        task: str | None = None,
        *,
        state: str | Collection[str] | None = None,
        project: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = None,
        business_date: date | str | None = None,
        key: str | None = None,
    ) -> str:
        """Export the runs that `runs` finds, newest first, as CSV for a spreadsheet. More than 100,000 are refused."""
        from duly.formats.csv_table import write_rows_csv

        wanted: dict[str, Any] = {"state": state, "project": project, "since": since, "until": until}
        wanted |= {"business_date": business_date, "key": key}
        runs = RunQueryService(self.ctx).runs
        if (limit is None or limit > MAX_RUNS) and runs(task, **wanted, limit=1, offset=MAX_RUNS):
            raise Refused(f"These are more than {MAX_RUNS:,} runs. Name a task or a span of time, or give a limit.")
        views = runs(task, **wanted, limit=MAX_RUNS if limit is None else limit)
        return write_rows_csv(_RUN_COLUMNS, ([getattr(view, name) for name in _RUN_COLUMNS] for view in views))

    def import_files(
        self,
        *paths: str | Path,
        format: str | None = None,
        dry_run: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
        host: str | None = None,
        project: str | None = None,
        prefix: str | None = None,
    ) -> Applied:
        """Import all of these files or none, in any order.

        `format` is yaml, json, toml, csv, crontab or system-crontab. By default each file's name decides.
        A crontab's tasks get the `host` and the `project`, and their names start with `prefix`.
        """
        self.ctx.actor.require("editor")
        if not paths:
            raise BadValue("Name the files to import.")
        once = {Path(path).absolute(): path for path in paths}.values()
        formats = {path: _format_of(str(path), format) for path in once}
        placement = _placement(formats.values(), host, project, prefix)
        files = [_read_file(path, each) for path, each in formats.items()]
        return self._import(files, placement, dry_run, overwrite, reason)

    def import_text(
        self,
        data: str | bytes,
        format: str | None = None,
        label: str = "upload",
        *,
        dry_run: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
        host: str | None = None,
        project: str | None = None,
        prefix: str | None = None,
    ) -> Applied:
        """Import the contents of one file. `label` is its name, which decides the `format` if that is not given."""
        self.ctx.actor.require("editor")
        format = _format_of(label, format)
        placement = _placement([format], host, project, prefix)
        return self._import([_read(data, format, label)], placement, dry_run, overwrite, reason)

    def convert(
        self,
        path: str | Path,
        format: str | None = None,
        *,
        to: str = "yaml",
        on_warning: Callable[[str], None] | None = None,
        host: str | None = None,
        project: str | None = None,
        prefix: str | None = None,
    ) -> str:
        """Return what importing the file would define, as the text of a task file. The store is not touched.

        `on_warning` is called for each thing that cannot be carried over. In YAML these also head the text as comments.
        """
        self.ctx.actor.require("editor")
        to = one_of(to, _EXPORT_FORMATS, "format to write")
        format = _format_of(str(path), format)
        placement, bundle = _placement([format], host, project, prefix), _read_file(path, format)
        if isinstance(bundle, Crontab):
            (bundle,) = read_crontabs([bundle], Existing(), placement)
        if bundle.problems:
            raise InvalidDefinition(bundle.problems)
        found: Definitions = defaultdict(dict)
        for entry in bundle.entries:
            found[entry.kind][entry.name] = entry.spec.to_data()
        comments = ""
        for warning in map(str, bundle.warnings):
            comments += f"# {''.join(mark if mark.isprintable() else ' ' for mark in warning)}\n"
            if on_warning:
                on_warning(warning)
        return (comments if to == "yaml" else "") + _as_text(found, to)

    def _gather_tasks(
        self, tx: Tx, names: Collection[str], found: dict[str, Mapping[str, Any]]
    ) -> set[tuple[str, str]]:
        """Add these tasks to `found`, and those that they name. Returns all that they use."""
        needed: set[tuple[str, str]] = set()
        while names:
            stored = stored_tasks.named(tx, names)
            rows = {name: row for name, row in stored.items() if self.ctx.actor.sees(row.project, name)}
            bodies = {name: body.data() for name, body in revisions.deployed(tx, rows).items()}
            used = {(link.target_kind, link.target) for link in shared_definitions.links_from(tx, "task", rows)}
            for name, body in revisions.drafts(tx, rows.keys() - bodies.keys()).items():
                bodies[name] = data = body.data()
                used |= {(each.kind, each.name) for each in references(Task.model_validate(data))}
                if "schedule" in data:  # it was never deployed here, so it must not start by being imported
                    data["schedule"]["paused"] = True
            # With no `folder` at all, a task would take that of the exported file.
            found |= {name: redacted(self.ctx.actor, {"folder": None, **data}) for name, data in bodies.items()}
            needed |= used | {("project", row.project) for row in rows.values()}
            names = {name for kind, name in used if kind == "task"} - found.keys()
        return needed

    @retried
    def _import(
        self,
        files: Sequence[Bundle | Crontab],
        placement: Placement,
        dry_run: bool,
        overwrite: bool,
        reason: str | None,
    ) -> Applied:
        named = [file for file in files if isinstance(file, Bundle)]
        crontabs = [file for file in files if isinstance(file, Crontab)]
        invented = read_crontabs(crontabs, self._existing(named), placement, overwrite=overwrite) if crontabs else []
        bundle = _merged([*named, *invented])
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            options = ApplyOptions(overwrite=overwrite)
            applied = apply_bundle(self.ctx, tx, bundle, options, dry_run=dry_run, reason=reason)
            replaced = {(change.kind, change.name) for change in applied.changes if change.action == "change"}
            clashes = [entry for part in invented for entry in part.entries if (entry.kind, entry.name) in replaced]
            if clashes and not overwrite:
                message = "this job is imported already, with other settings. Pass --overwrite to replace them."
                raise InvalidDefinition(entry.problem(message) for entry in clashes)
        return applied

    def _existing(self, bundles: Sequence[Bundle]) -> Existing:
        """Return what is stored, and what the other files of an import define."""
        with self.ctx.read() as tx:
            names = stored_tasks.names(tx)
            rows = stored_tasks.named(tx, stored_tasks.names(tx, self.ctx.actor.visibility))
            bodies = revisions.deployed(tx, rows)
            channels = {row.name: row.body for row in shared_definitions.everything(tx) if row.kind == "channel"}
        tasks = {
            name: body.data() | ({"timezone": None} if rows[name].zone_implied else {}) for name, body in bodies.items()
        }
        for entry in (entry for bundle in bundles for entry in bundle.entries):
            if entry.kind == "task":
                names.append(entry.name)
            elif entry.kind == "channel":
                channels[entry.name] = entry.spec.to_data()
        return Existing(names, tasks, channels)


def _as_text(found: Definitions, format: str) -> str:
    if format == "csv":
        from duly.formats.spreadsheet import write_tasks_csv

        return write_tasks_csv(found)
    from duly.formats.export import write_definitions

    return write_definitions(found, "json" if format == "json" else "yaml")


def _format_of(name: str, format: str | None) -> str:
    if format:
        return one_of(format.replace("_", "-"), IMPORT_FORMATS, "format to import")
    if found := _BY_SUFFIX.get(Path(name).suffix.lower()):
        return found
    raise BadValue(
        f"The name {name!r} does not show its format. Pass --format with one of: {', '.join(IMPORT_FORMATS)}."
    )


def _placement(formats: Iterable[str], host: str | None, project: str | None, prefix: str | None) -> Placement:
    placement = Placement.of(host, project, prefix)
    if placement != ANYWHERE and not all(format.endswith("crontab") for format in formats):
        raise BadValue("--host, --project and --prefix are for crontabs. In any other file, write the keys themselves.")
    return placement


def _read(data: bytes | str, format: str, label: str, folder: str | None = None) -> Bundle | Crontab:
    """Parse one file's contents, except a crontab's, whose names depend on all else.

    `folder` is for a task file: a table's or crontab's place says nothing of its jobs.
    """
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    label = label.encode(errors="replace").decode()
    if task_file := FORMATS.get(f".{format}"):
        return read_text(raw, format=task_file, source_key="import", label=label, folder=folder)
    if format == "csv":
        return read_tasks_csv(raw, label=label)
    return Crontab(raw, label, system=format == "system-crontab")


def _read_file(path: str | Path, format: str) -> Bundle | Crontab:
    try:
        data = read_bytes(Path(path))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        return Bundle(problems=[Problem(f"the file cannot be read: {cause.lower()}", file=str(path))])
    label = "stdin" if str(path) == "/dev/stdin" else str(path)
    return _read(data, format, label, str(Path(path).absolute().parent))


def _merged(parts: Iterable[Bundle]) -> Bundle:
    """Join bundles. Each export carries what its tasks depend on, so a definition may come twice if it is the same."""
    combined = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    for part in parts:
        combined.sources += part.sources
        combined.problems += part.problems
        combined.warnings += part.warnings
        combined.broken |= part.broken
        for entry in part.entries:
            earlier = first.setdefault((entry.kind, entry.name), entry)
            if earlier is not entry and earlier.spec.to_data() != entry.spec.to_data():
                place = str(replace(earlier.problem(""), path=""))
                problem = entry.problem(f"{place} defines it differently. Keep one, or rename the other")
                combined.problems.append(problem)
    combined.entries = list(first.values())
    return combined
