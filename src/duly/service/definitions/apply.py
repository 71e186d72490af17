"""Applying, validating and deploying definitions. Every save ends in `apply_bundle`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from duly.errors import InvalidDefinition, NotFound, Problem, Refused
from duly.formats.folders import belongs_to
from duly.formats.task_files import Format, read_data, read_files, read_text, took_given_variables
from duly.formats.variables import GivenVariables
from duly.formats.vars_files import VarsFiles, each_file, given_variables, unused_variables
from duly.model.bundle import Bundle, Entry, Source
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService
from duly.service.definitions.diff import Applied, describe, diff
from duly.service.definitions.old_programs import without_rollbacks
from duly.service.definitions.pipeline_hints import pipeline_hints
from duly.service.definitions.validate import ApplyOptions, Review, Reviewer
from duly.service.tasks.pause_scope import SAVED_AS_PAUSED
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.database import Store
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import abridged
from duly.transitions.definitions.save import save_definitions, save_drafts


class Validated(View):
    """The result of checking task files."""

    definitions: dict[str, int]
    """How many there are of each kind."""
    warnings: list[str]


class RevisionView(View):
    """One saved revision of a task."""

    number: int
    saved_at: Instant
    saved_by: str
    deployed: bool
    draft: bool
    diff: str
    """From the revision before it; for the draft, from the deployed one."""
    diff_from: int | None = None


class DefinitionService(TopicService):
    def apply(
        self,
        *files: str | Path,
        dry_run: bool = False,
        draft: bool = False,
        prune: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
        vars: Mapping[str, Any] | None = None,
        vars_files: VarsFiles = (),
    ) -> Applied:
        """Make the store match these task files, and those in these folders.

        `vars` and then `vars_files` give values for `${var:NAME}`, which win over a task file's own.
        """
        options = ApplyOptions(draft=draft, prune=prune, overwrite=overwrite)
        return self._commit(self._read_files(files, vars, vars_files), options, dry_run, reason)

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
        bundle = read_data(definitions, Source("program"), folder=str(Path.cwd()), given=GivenVariables())
        return self._commit(bundle, ApplyOptions(draft=draft, overwrite=overwrite), dry_run, reason)

    @retried
    def apply_changed(
        self,
        *files: str | Path,
        overwrite: bool = False,
        prune: bool = False,
        vars: Mapping[str, Any] | None = None,
        vars_files: VarsFiles = (),
    ) -> Applied:
        """Apply only the files whose contents or variables have changed since they were applied, as a restart must."""
        bundle = self._read_files(files, vars, vars_files)
        with self.ctx.write("editor") as tx:
            tx.lock("definitions")
            hashed = [source for source in bundle.sources if source.digest]
            seen = [each for each in hashed if each.digest == shared_definitions.applied_digest(tx, each.key)]
            keys, labels = {each.key for each in seen}, {each.label for each in seen}
            bundle.skipped = {(entry.kind, entry.name) for entry in bundle.entries if entry.source.key in keys}
            bundle.entries = [entry for entry in bundle.entries if entry.source.key not in keys]
            if not prune:  # or what cannot be read would be taken for deleted
                bundle.problems = [problem for problem in bundle.problems if problem.file not in labels]
            bundle.warnings = [warning for warning in bundle.warnings if warning.file not in labels]
            return apply_bundle(self.ctx, tx, bundle, ApplyOptions(prune=prune, overwrite=overwrite))

    def apply_program(self, bundle: Bundle, *, overwrite: bool = False) -> Applied:
        """Apply the tasks that a program declares. It prunes nothing, and warns of the ones that are gone."""
        return self._apply_program(bundle, overwrite=overwrite, may_roll_back=True)

    def apply_program_forward(self, bundle: Bundle) -> Applied:
        """Apply a program's tasks before it queues a run. None that a live node declares goes back to a revision."""
        return self._apply_program(bundle, overwrite=False, may_roll_back=False)

    @retried
    def _apply_program(self, bundle: Bundle, *, overwrite: bool, may_roll_back: bool) -> Applied:
        declared = {entry.name for entry in bundle.entries if entry.kind == "task"}
        with self.ctx.write("editor") as tx:
            if not may_roll_back:
                tx.lock("definitions")
                bundle = without_rollbacks(tx, bundle)
            applied = apply_bundle(self.ctx, tx, bundle, ApplyOptions(overwrite=overwrite))
            gone = [name for name in tasks.registered_names(tx) if name not in declared]
        if gone:
            applied.warnings.append(
                f"The store has tasks that this program does not declare: {abridged(gone, 20)}. "
                "Unless another program does, remove them with `duly delete`."
            )
        return applied

    def apply_program_within(self, connection: object, bundle: Bundle) -> bool:
        """Apply a program's tasks in an application's transaction on SQLite, which would block any other writer.

        Returns whether the store lacked any of them. It still does if that transaction rolls back.
        """
        with self.ctx.read() as tx:
            bundle = without_rollbacks(tx, bundle)
        if not self._commit(bundle, ApplyOptions(), True, None).changes:
            return False
        with self.ctx.write("editor", connection=connection) as tx, tx.savepoint():
            apply_bundle(self.ctx, tx, bundle, ApplyOptions())
        return True

    def validate(
        self, *files: str | Path, vars: Mapping[str, Any] | None = None, vars_files: VarsFiles = ()
    ) -> Validated:
        """Check task files and folders. The store is asked only about names that the files do not define."""
        bundle = self._read_files(files, vars, vars_files)
        try:
            return self._validate(Store("sqlite://", clock=self.ctx.store.clock), bundle)
        except InvalidDefinition as error:
            path = self.ctx.store.dialect.path
            if len(error.problems) == len(bundle.problems) or (path and not path.exists()):
                raise
            return self._validate(self.ctx.store, bundle)

    def apply_text(
        self,
        text: str,
        format: Format,
        options: ApplyOptions,
        *,
        dry_run: bool,
        reason: str | None,
        vars: Mapping[str, Any] | None = None,
    ) -> Applied:
        """Apply a task file's text. The web interface uses this, since its callers must never name a file of ours."""
        if options.prune:  # it reaches all that was ever saved through the web
            self.ctx.actor.require_all_projects(
                "'prune' removes everything else that the API or the console saved, so it"
            )
        return self._commit(self._read_text(text, format, vars), options, dry_run, reason)

    def validate_text(self, text: str, format: Format, vars: Mapping[str, Any] | None = None) -> Validated:
        """Check a task file's text against the store."""
        return self._validate(self.ctx.store, self._read_text(text, format, vars))

    @retried
    def deploy(
        self, *names: str, revision: int | None = None, dry_run: bool = False, reason: str | None = None
    ) -> Applied:
        """Deploy the tasks' drafts, or roll back to an earlier `revision` of one task."""
        if revision is not None and len(names) != 1:
            raise Refused("A revision's number belongs to one task. Name exactly one.")
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            if not dry_run:
                tx.lock("definitions")
            bundle, numbers = Bundle(), {}
            for row in self.ctx.tasks(tx, names):
                if (number := row.draft if revision is None else revision) is None:
                    raise Refused(f"{row.name} has no draft: revision {row.revision} is deployed already.")
                numbers[row.name] = number
                bundle.entries.append(_entry(row, task_revision(tx, row.name, number)))
            return apply_bundle(self.ctx, tx, bundle, ApplyOptions(numbers=numbers), dry_run=dry_run, reason=reason)

    @retried
    def unschedule(self, *names: str, reason: str | None = None) -> Applied:
        """Deploy a revision with no schedule. The tasks stay, and can still be run by hand."""
        with self.ctx.write("editor") as tx:
            tx.lock("definitions")
            bundle = Bundle()
            for row in self.ctx.tasks(tx, names):
                if row.rule is None:
                    raise Refused(f"{row.name} has no schedule.")
                bundle.entries.append(_entry(row, task_revision(tx, row.name, row.revision).changed(schedule=None)))
            return apply_bundle(self.ctx, tx, bundle, ApplyOptions(), reason=reason, action="unschedule")

    def history(self, task: str) -> list[RevisionView]:
        """List the task's revisions, newest first."""
        with self.ctx.read() as tx:
            row = self.ctx.task(tx, task)
            saved = revisions.history(tx, row.name)
        bodies = {it.number: revisions.RevisionBody(it.definition, it.params, it.schedule).data() for it in saved}
        views = []
        for each, previous in zip(saved, [None, *bodies], strict=False):
            marks = {"deployed": each.number == row.revision, "draft": each.number == row.draft}
            base = row.revision if marks["draft"] else previous
            changes = diff(bodies[base] if base else None, bodies[each.number])
            views.append(RevisionView.of(each, **marks, diff=changes, diff_from=base))
        return views[::-1]

    def _read_files(self, files: Sequence[str | Path], vars: Mapping[str, Any] | None, vars_files: VarsFiles) -> Bundle:
        self.ctx.actor.require("editor")
        given = given_variables(vars, vars_files)
        return _with_unused(read_files(files, given, without=each_file(vars_files)), given)

    def _read_text(self, text: str, format: Format, vars: Mapping[str, Any] | None) -> Bundle:
        self.ctx.actor.require("editor")
        given = given_variables(vars)
        return _with_unused(read_text(text, format=format, source_key="web", given=given), given)

    def _validate(self, store: Store, bundle: Bundle) -> Validated:
        with store.read() as tx:
            review = Reviewer(
                tx, self.ctx.actor, bundle, ApplyOptions(overwrite=True), lock=False, settings=self.ctx.settings
            ).review()
        counts = Counter(entry.kind for entry in bundle.entries)
        warnings = [*review.warnings, *pipeline_hints(bundle.entries)]
        return Validated.of(definitions=counts, warnings=list(map(str, warnings)))

    @retried
    def _commit(self, bundle: Bundle, options: ApplyOptions, dry_run: bool, reason: str | None) -> Applied:
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            return apply_bundle(self.ctx, tx, bundle, options, dry_run=dry_run, reason=reason)


def apply_bundle(
    ctx: ServiceContext,
    tx: Tx,
    bundle: Bundle,
    options: ApplyOptions,
    *,
    dry_run: bool = False,
    reason: str | None = None,
    action: str | None = None,
) -> Applied:
    """Review the bundle, save all of it or nothing, and audit the changes. `action` replaces the audit's verb."""
    if options.draft and options.prune:
        raise Refused("A removal cannot be a draft. Pass --draft or --prune, not both.")
    if not dry_run:
        tx.lock("definitions")
    review = Reviewer(tx, ctx.actor, bundle, options, lock=not dry_run, settings=ctx.settings).review()
    review.warnings += _forgotten_variables(tx, bundle)
    described = describe(tx, review, draft=options.draft)
    if not dry_run:
        write_review(ctx, tx, review, options.draft)
        ctx.audit_all(tx, list(_audit_events(review, options, action)), reason)
        _record_files(tx, bundle)
    warnings = [str(warning) for warning in review.warnings]
    return Applied(
        changes=described, unchanged=review.unchanged, warnings=warnings, dry_run=dry_run, draft=options.draft
    )


def write_review(ctx: ServiceContext, tx: Tx, review: Review, draft: bool) -> None:
    """Write the changes that a review found."""
    live = [] if draft else review.tasks
    if review.shared or live or review.removed_tasks:
        save_definitions(tx, tx.now, ctx.actor.name, review.shared, live, [row.name for row in review.removed_tasks])
    if draft:
        save_drafts(tx, tx.now, ctx.actor.name, review.tasks)
    for entry in review.taken_over:
        if entry.kind == "task":
            tasks.update(tx, [entry.name], written_by=entry.source.key)
        else:
            shared_definitions.set_writer(tx, entry.kind, entry.name, entry.source.key)


def task_revision(tx: Tx, name: str, number: int | None) -> Task:
    """Load one revision of a task, or raise NotFound."""
    body = revisions.get(tx, name, number) if number and 0 < number < 2**31 else None
    if body is None:
        raise NotFound(f"{name} has no revision {number}. `duly show {name} --history` lists them.")
    return Task.model_validate(body.data())


def _with_unused(bundle: Bundle, given: GivenVariables) -> Bundle:
    bundle.warnings += unused_variables(given)
    return bundle


def _files(bundle: Bundle) -> list[tuple[Source, str]]:
    return [(source, source.digest) for source in bundle.sources if source.digest and source.key.startswith("file:")]


def _forgotten_variables(tx: Tx, bundle: Bundle) -> list[Problem]:
    forgotten = [
        source.label or source.key
        for source, digest in _files(bundle)
        if not took_given_variables(digest)
        and took_given_variables(shared_definitions.applied_digest(tx, source.key) or "")
    ]
    message = f"Last applied with values from --vars or --var, and now with none: {abridged(forgotten, 5)}."
    return [Problem(message)] if forgotten else []


def _record_files(tx: Tx, bundle: Bundle) -> None:
    for source, digest in _files(bundle):
        shared_definitions.save_applied_digest(tx, source.key, digest)
    for folder in bundle.folders:
        shared_definitions.save_applied_folder(tx, folder)
    if bundle.folders:  # a deleted file that comes back as it was must not be skipped as applied
        gone = set(shared_definitions.applied_sources(tx)) - {source.key for source in bundle.sources}
        shared_definitions.forget_applied(tx, [key for key in gone if belongs_to(bundle.folders, key)])


def _entry(row: TaskRecord, task: Task) -> Entry:
    return Entry("task", row.name, task, Source(row.written_by))


def _audit_events(review: Review, options: ApplyOptions, action: str | None) -> Iterator[AuditEvent]:
    for edit in review.shared:
        verb = "remove" if edit.spec is None else "add" if edit.old_data is None else "change"
        yield AuditEvent(verb, edit.kind, edit.name, None, f"from {edit.written_by}")
    action = action or ("draft" if options.draft else "deploy" if options.numbers else None)
    for each in review.tasks:
        verb = action or ("change" if each.before else "add")
        detail = f"revision {each.number}, from {each.written_by}"
        yield AuditEvent(verb, "task", each.name, each.columns.project, detail)
        if each.begins_paused and not options.draft:
            yield AuditEvent("pause", "task", each.name, each.columns.project, SAVED_AS_PAUSED)
    for row in review.removed_tasks:
        yield AuditEvent("remove", "task", row.name, row.project)
    for entry in review.taken_over:
        project = getattr(entry.spec, "project", None)
        yield AuditEvent("take over", entry.kind, entry.name, project, f"by {entry.source.key}")
