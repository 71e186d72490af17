"""Saving definitions. Every way in ends at `_apply`: all or nothing, reviewed, and audited.

Task files that arrive as text. The web front uses these, since its callers must never name a file of ours.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from duly.errors import InvalidDefinition, NotFound, Refused
from duly.formats.document import collector_paused
from duly.formats.task_files import Format, read_text
from duly.model.bundle import Bundle, Entry, Source
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext
from duly.service.definitions import diff as changes
from duly.service.definitions.diff import Applied
from duly.service.definitions.validate import ApplyOptions, Review, Reviewer
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.database import Store
from duly.store.definitions import revisions, tasks
from duly.store.definitions import shared_definitions as definitions
from duly.store.transaction import Row, Tx
from duly.transitions.definitions.save import save_definitions, save_drafts


class Validated(View):
    definitions: dict[str, int]
    """How many there are of each kind."""
    warnings: list[str]


class RevisionView(View):
    number: int
    saved_at: Instant
    saved_by: str
    deployed: bool
    draft: bool
    diff: str
    """From the revision before it."""


class Applying(ServiceContext):
    def apply(
        self,
        *files: str | Path,
        dry_run: bool = False,
        draft: bool = False,
        prune: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> Applied:
        """Make the store match these task files."""
        terms = ApplyOptions(draft=draft, prune=prune, overwrite=overwrite)
        with collector_paused():
            return self._apply_bundle(self._read_files(files), terms, dry_run=dry_run, reason=reason)

    def define(
        self,
        definitions: Mapping[str, Any],
        *,
        dry_run: bool = False,
        draft: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> Applied:
        """Apply what a task file would hold, given as Python values."""
        from duly.formats.task_files import read_data

        bundle = read_data(definitions, Source("program"), folder=str(Path.cwd()))
        return self._apply_bundle(
            bundle, ApplyOptions(draft=draft, overwrite=overwrite), dry_run=dry_run, reason=reason
        )

    def apply_changed(self, *files: str | Path, overwrite: bool = False) -> Applied:
        """Apply only the files whose contents differ from when they were last applied, as a restart must."""
        bundle = self._read_files(files)
        with self._changing("editor") as tx:
            tx.lock("definitions")
            seen = [
                each
                for each in bundle.sources
                if each.digest and each.digest == definitions.applied_digest(tx, each.key)
            ]
            keys, labels = {each.key for each in seen}, {each.label for each in seen}
            bundle.entries = [entry for entry in bundle.entries if entry.source.key not in keys]
            bundle.problems = [problem for problem in bundle.problems if problem.file not in labels]
            bundle.warnings = [warning for warning in bundle.warnings if warning.file not in labels]
            return self._apply(tx, bundle, ApplyOptions(overwrite=overwrite))

    def apply_program(self, bundle: Bundle, *, overwrite: bool = False) -> Applied:
        """Apply the tasks that a program declares. It prunes nothing, and warns of the ones that are gone."""
        declared = {entry.name for entry in bundle.entries if entry.kind == "task"}
        with self._changing("editor") as tx:
            applied = self._apply(tx, bundle, ApplyOptions(overwrite=overwrite))
            gone = [name for name in tasks.registered_names(tx) if name not in declared]
        if gone:
            shown = ", ".join(gone[:20]) + (f" and {len(gone) - 20} more" if len(gone) > 20 else "")
            applied.warnings.append(
                f"The store has tasks that this program does not declare: {shown}. "
                "Unless another program does, remove them with `duly delete`."
            )
        return applied

    def validate(self, *files: str | Path) -> Validated:
        """Check task files. The store is asked only about names that the files do not define."""
        bundle = self._read_files(files)
        try:
            review = self._review_against(Store("sqlite://", clock=self._store.clock), bundle)
        except InvalidDefinition as error:
            path = self._store.dialect.path
            if len(error.problems) == len(bundle.problems) or (path and not path.exists()):
                raise
            review = self._review_against(self._store, bundle)
        counts = Counter(entry.kind for entry in bundle.entries)
        return Validated.of(definitions=counts, warnings=[str(warning) for warning in review.warnings])

    def deploy(
        self, *names: str, revision: int | None = None, dry_run: bool = False, reason: str | None = None
    ) -> Applied:
        """Put the tasks' drafts in force, or go back to an earlier `revision` of one task."""
        if revision is not None and len(names) != 1:
            raise Refused("A revision's number belongs to one task. Name exactly one.")
        with self._changing("editor") as tx:
            tx.lock("definitions")
            bundle, numbers = Bundle(), {}
            for row in self._tasks(tx, names):
                if (number := row.draft if revision is None else revision) is None:
                    raise Refused(f"{row.name} has no draft: revision {row.revision} is deployed already.")
                numbers[row.name] = number
                bundle.entries.append(_entry(row, self._definition(tx, row.name, number)))
            return self._apply(tx, bundle, ApplyOptions(numbers=numbers), dry_run=dry_run, reason=reason)

    def unschedule(self, *names: str, reason: str | None = None) -> Applied:
        """Deploy a revision with no schedule. The tasks stay, and can still be run by hand."""
        with self._changing("editor") as tx:
            tx.lock("definitions")
            bundle = Bundle()
            for row in self._tasks(tx, names):
                if row.rule is None:
                    raise Refused(f"{row.name} has no schedule.")
                bundle.entries.append(_entry(row, self._definition(tx, row.name, row.revision).changed(schedule=None)))
            return self._apply(tx, bundle, ApplyOptions(), reason=reason, action="unschedule")

    def history(self, task: str) -> list[RevisionView]:
        """The task's revisions, newest first."""
        with self._reading() as tx:
            row = self._task(tx, task)
            saved = revisions.history(tx, row.name)
        bodies = [revisions.RevisionBody(each.work, each.params, each.schedule).data() for each in saved]
        views = [
            RevisionView.of(
                each, deployed=each.number == row.revision, draft=each.number == row.draft, diff=changes.diff(old, new)
            )
            for each, old, new in zip(saved, [None, *bodies], bodies, strict=False)
        ]
        return views[::-1]

    def _read_files(self, files: Sequence[str | Path]) -> Bundle:
        from duly.formats.task_files import read_files

        self._actor.require("editor")
        return read_files(files)

    def _definition(self, tx: Tx, name: str, number: int) -> Task:
        body = revisions.get(tx, name, number) if 0 < number < 2**31 else None
        if body is None:
            raise NotFound(f"{name} has no revision {number}. `duly show {name} --history` lists them.")
        return Task.model_validate(body.data())

    def _review_against(self, store: Store, bundle: Bundle) -> Review:
        with store.read() as tx:
            return Reviewer(tx, self._actor, bundle, ApplyOptions(overwrite=True), lock=False).review()

    def _apply_bundle(
        self, bundle: Bundle, terms: ApplyOptions, *, dry_run: bool = False, reason: str | None = None
    ) -> Applied:
        with self._reading("editor") if dry_run else self._changing("editor") as tx:
            return self._apply(tx, bundle, terms, dry_run=dry_run, reason=reason)

    @collector_paused()
    def _apply(
        self,
        tx: Tx,
        bundle: Bundle,
        terms: ApplyOptions,
        *,
        dry_run: bool = False,
        reason: str | None = None,
        action: str | None = None,
    ) -> Applied:
        if terms.draft and terms.prune:
            raise Refused("A removal cannot be a draft. Pass --draft or --prune, not both.")
        if not dry_run:
            tx.lock("definitions")
        review = Reviewer(tx, self._actor, bundle, terms, lock=not dry_run).review()
        described = changes.describe(tx, review, draft=terms.draft)
        if not dry_run:
            self._write(tx, review, terms.draft)
            self._audit(tx, list(_deeds(review, terms, action)), reason)
            for source in bundle.sources:
                if source.digest and source.key.startswith("file:"):
                    definitions.note_applied(tx, source.key, source.digest)
        warnings = [str(warning) for warning in review.warnings]
        return Applied(
            changes=described, unchanged=review.unchanged, warnings=warnings, dry_run=dry_run, draft=terms.draft
        )

    def _write(self, tx: Tx, review: Review, draft: bool) -> None:
        live = [] if draft else review.tasks
        if review.shared or live or review.removed_tasks:
            save_definitions(
                tx, tx.now, self._actor.name, review.shared, live, [row.name for row in review.removed_tasks]
            )
        if draft:
            save_drafts(tx, tx.now, self._actor.name, review.tasks)
        for entry in review.taken_over:
            if entry.kind == "task":
                tasks.update(tx, [entry.name], written_by=entry.source.key)
            else:
                definitions.set_writer(tx, entry.kind, entry.name, entry.source.key)


def _entry(row: Row, task: Task) -> Entry:
    return Entry("task", row.name, task, Source(row.written_by))


def _deeds(review: Review, terms: ApplyOptions, action: str | None) -> Iterator[AuditEvent]:
    for edit in review.shared:
        verb = "remove" if edit.spec is None else "add" if edit.old_data is None else "change"
        yield AuditEvent(verb, edit.kind, edit.name, None, f"from {edit.written_by}")
    for each in review.tasks:
        verb = "draft" if terms.draft else "deploy" if terms.numbers else "change" if each.before else "add"
        yield AuditEvent(
            action or verb, "task", each.name, each.face.project, f"revision {each.number}, from {each.written_by}"
        )
        if each.begins_paused and not terms.draft:
            yield AuditEvent("pause", "task", each.name, each.face.project, "saved as paused")
    for row in review.removed_tasks:
        yield AuditEvent("remove", "task", row.name, row.project)
    for entry in review.taken_over:
        yield AuditEvent(
            "take over", entry.kind, entry.name, getattr(entry.spec, "project", None), f"by {entry.source.key}"
        )


def apply_text(
    service: Applying, text: str, format: Format, terms: ApplyOptions, *, dry_run: bool, reason: str | None
) -> Applied:
    if terms.prune:  # it reaches all that was ever saved through the web
        service.actor.require_all_projects()
    return service._apply_bundle(_read(service, text, format), terms, dry_run=dry_run, reason=reason)


def validate_text(service: Applying, text: str, format: Format) -> Validated:
    bundle = _read(service, text, format)
    review = service._review_against(service._store, bundle)
    counts = Counter(entry.kind for entry in bundle.entries)
    return Validated.of(definitions=counts, warnings=[str(warning) for warning in review.warnings])


def _read(service: Applying, text: str, format: Format) -> Bundle:
    service.actor.require("editor")
    return read_text(text, format=format, source_key="web")
