"""Reading what people import, whatever its format. Faults are gathered in the bundle.

Taking definitions and runs out of the store, and bringing definitions in.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from duly.errors import BadValue, InvalidDefinition, Problem, Refused
from duly.formats.crontab import read_crontab
from duly.formats.spreadsheet import read_tasks_csv
from duly.formats.task_files import FORMATS, read_bytes, read_text
from duly.model.bundle import Bundle, Entry, Kind
from duly.model.tasks.references import references
from duly.model.tasks.task import Task
from duly.service.context import When, one_of
from duly.service.definitions.apply import Applying
from duly.service.definitions.diff import Applied
from duly.service.definitions.validate import ApplyOptions
from duly.service.runs.queries import RunViews
from duly.service.tasks.show import Showing
from duly.store.definitions import revisions, shared_definitions
from duly.store.definitions import tasks as stored_tasks
from duly.store.transaction import Tx

IMPORT_FORMATS = ("yaml", "json", "toml", "csv", "crontab", "system-crontab")
_BY_SUFFIX = {**FORMATS, ".csv": "csv", ".tsv": "csv", ".cron": "crontab", ".crontab": "crontab"}


def format_of(name: str, format: str | None) -> str:
    if format:
        return one_of(format.replace("_", "-"), IMPORT_FORMATS, "format to import")
    if found := _BY_SUFFIX.get(Path(name).suffix.lower()):
        return found
    raise BadValue(
        f"The name {name!r} does not tell its format. Pass --format with one of: {', '.join(IMPORT_FORMATS)}."
    )


def read(data: bytes | str, format: str, label: str, folder: str | None = None) -> Bundle:
    """`folder` serves a task file. Where a table or a crontab lies says nothing of where its jobs run."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    label = label.encode(errors="replace").decode()
    if task_file := FORMATS.get(f".{format}"):
        return read_text(raw, format=task_file, source_key="import", label=label, folder=folder)
    if format == "csv":
        return read_tasks_csv(raw, label=label)
    return read_crontab(raw, label=label, system=format == "system-crontab")


def read_file(path: str | Path, format: str) -> Bundle:
    try:
        data = read_bytes(Path(path))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        return Bundle(problems=[Problem(f"the file cannot be read: {cause.lower()}", file=str(path))])
    return read(data, format, str(path), str(Path(path).absolute().parent))


def merged(parts: Iterable[Bundle]) -> Bundle:
    """Each export carries what its tasks depend on, so a definition may come twice if it is the same."""
    whole = Bundle()
    first: dict[tuple[Kind, str], Entry] = {}
    for part in parts:
        whole.sources += part.sources
        whole.problems += part.problems
        whole.warnings += part.warnings
        whole.broken |= part.broken
        for entry in part.entries:
            earlier = first.setdefault((entry.kind, entry.name), entry)
            if earlier is not entry and earlier.spec.to_data() != entry.spec.to_data():
                place = str(replace(earlier.problem(""), path=""))
                whole.problems.append(entry.problem(f"{place} defines it differently. Keep one, or rename the other"))
    whole.entries = list(first.values())
    return whole


MOST_RUNS = 100_000
_EXPORT_FORMATS = ("yaml", "json", "csv")
_RUN_COLUMNS = (
    "id", "task", "state", "reason", "count", "attempt", "worker", "exit_code", "due_at", "started_at", "ended_at",
    "duration", "window_start", "window_end", "rows_read", "rows_written", "errors", "origin", "project", "message",
)  # fmt: skip

Definitions = dict[Kind, dict[str, Mapping[str, Any]]]


class Transfer(Applying, RunViews, Showing):
    def export(self, *tasks: str, format: str = "yaml") -> str:
        """These tasks and all that they depend on, or every definition, as YAML, JSON or CSV.

        References to secrets stay unresolved, and what the caller may not see is left out. Write the text as UTF-8
        with no translation of line ends.
        """
        format = one_of(format, _EXPORT_FORMATS, "format to export")
        found: Definitions = defaultdict(dict)
        with self._reading() as tx:
            names = [row.name for row in self._tasks(tx, tasks)] or stored_tasks.names(
                tx, projects=self._actor.projects
            )
            needed = self._gather_tasks(tx, names, found["task"])
            for row in shared_definitions.everything(tx):
                hidden = row.kind == "timetable" or (row.kind == "project" and not self._actor.sees(row.name))
                wanted = (row.kind, row.name) in needed or not tasks
                if wanted and self._may_read(row.kind) and not (hidden and self._actor.projects is not None):
                    found[row.kind][row.name] = self._shown(row.body)
        return _written(found, format)

    def export_runs(
        self,
        task: str | None = None,
        *,
        state: str | Collection[str] | None = None,
        project: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = None,
    ) -> str:
        """The runs that `runs` finds, newest first, as CSV for a spreadsheet. More than 100,000 are refused."""
        from duly.formats.csv_table import write_rows_csv

        wanted: dict[str, Any] = {"state": state, "project": project, "since": since, "until": until}
        if (limit is None or limit > MOST_RUNS) and self.runs(task, **wanted, limit=1, offset=MOST_RUNS):
            raise Refused(f"These are more than {MOST_RUNS:,} runs. Name a task or a span of time, or give a limit.")
        views = self.runs(task, **wanted, limit=MOST_RUNS if limit is None else limit)
        return write_rows_csv(_RUN_COLUMNS, ([getattr(view, name) for name in _RUN_COLUMNS] for view in views))

    def import_files(
        self,
        *paths: str | Path,
        format: str | None = None,
        dry_run: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> Applied:
        """Import all of these files or none, in any order.

        `format` is yaml, json, toml, csv, crontab or system-crontab. By default each file's name tells it.
        """

        self._actor.require("editor")
        if not paths:
            raise BadValue("Name the files to import.")
        formats = {path: format_of(str(path), format) for path in paths}
        bundle = merged(read_file(path, each) for path, each in formats.items())
        return self._import(bundle, formats[paths[0]], dry_run, overwrite, reason)

    def import_text(
        self,
        data: str | bytes,
        format: str | None = None,
        label: str = "upload",
        *,
        dry_run: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> Applied:
        """Import the contents of one file. `label` is its name, which tells the `format` if that is not given."""

        self._actor.require("editor")
        format = format_of(label, format)
        return self._import(read(data, format, label), format, dry_run, overwrite, reason)

    def convert(
        self,
        path: str | Path,
        format: str | None = None,
        *,
        to: str = "yaml",
        on_warning: Callable[[str], None] | None = None,
    ) -> str:
        """What importing the file would define, as the text of a task file. The store is not touched.

        `on_warning` is told of each thing that cannot be carried over. In YAML these also head the text, as comments.
        """

        self._actor.require("editor")
        to = one_of(to, _EXPORT_FORMATS, "format to write")
        bundle = read_file(path, format_of(str(path), format))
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
        return (comments if to == "yaml" else "") + _written(found, to)

    def _gather_tasks(
        self, tx: Tx, names: Collection[str], found: dict[str, Mapping[str, Any]]
    ) -> set[tuple[str, str]]:
        """Add these tasks to `found`, and those that they name. Returns all that they use."""
        needed: set[tuple[str, str]] = set()
        while names:
            rows = {name: row for name, row in stored_tasks.named(tx, names).items() if self._actor.sees(row.project)}
            bodies = {name: body.data() for name, body in revisions.deployed(tx, rows).items()}
            used = {(link.target_kind, link.target) for link in shared_definitions.links_from(tx, "task", rows)}
            for name, body in revisions.drafts(tx, rows.keys() - bodies.keys()).items():
                bodies[name] = data = body.data()
                used |= {(each.kind, each.name) for each in references(Task.model_validate(data))}
                if "schedule" in data:  # it was never deployed here, so it must not start by being imported
                    data["schedule"]["paused"] = True
            # With no `folder` at all, a task would take that of the exported file.
            found |= {name: self._shown({"folder": None, **data}) for name, data in bodies.items()}
            needed |= used | {("project", row.project) for row in rows.values()}
            names = {name for kind, name in used if kind == "task"} - found.keys()
        return needed

    def _import(self, bundle: Bundle, format: str, dry_run: bool, overwrite: bool, reason: str | None) -> Applied:
        with self._reading("editor") if dry_run else self._changing("editor") as tx:
            applied = self._apply(tx, bundle, ApplyOptions(overwrite=overwrite), dry_run=dry_run, reason=reason)
            # A crontab's names are made up, so the same name may well be another job from another crontab.
            replaced = {(change.kind, change.name) for change in applied.changes if change.action == "change"}
            if replaced and format.endswith("crontab") and not overwrite:
                message = "an earlier import has this name. Pass --overwrite to replace it, or --output to rename it."
                raise InvalidDefinition(it.problem(message) for it in bundle.entries if (it.kind, it.name) in replaced)
        return applied


def _written(found: Definitions, format: str) -> str:
    if format == "csv":
        from duly.formats.spreadsheet import write_tasks_csv

        return write_tasks_csv(found)
    from duly.formats.export import write_definitions

    return write_definitions(found, "json" if format == "json" else "yaml")
