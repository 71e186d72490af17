"""The report: did the night's work happen, and what needs a person."""

from duly.errors import BadValue, NotFound
from duly.model.permissions import Visibility
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService, When, instant, storable
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.definitions import tasks
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import DAY
from duly.transitions.definitions import catalog
from duly.transitions.report import build, send, text
from duly.transitions.report.items import Findings, Kind


class ReportItem(View):
    """One finding, under the task that is its root cause."""

    kind: Kind
    task: str | None
    text: str
    command: str | None
    """The command that fixes it, or that shows more."""
    run_id: int | None
    count: int
    """The runs or occurrences that it stands for."""
    affected: list[str]
    """The other tasks whose work is not done for the same cause."""
    consequences: list[str]
    """What else has come of it, such as a missed deadline."""


class Report(View):
    """What became of the work from `since` to `until`."""

    ok: bool
    """Nothing needs a person."""
    headline: str
    since: Instant
    until: Instant
    needs_attention: list[ReportItem]
    warnings: list[ReportItem]
    overruled: list[ReportItem]
    counts: dict[str, int]
    """By state: the occurrences that ended within the span, and the runs that are running or due now."""
    counts_complete: bool
    """False if retention may have deleted runs of the span."""


class ReportService(TopicService):
    def report(self, *, since: When | None = None, project: str | None = None) -> Report:
        """Say what needs a person, and then warnings, overruled runs and counts. It covers the last day by default."""
        return _view(self._findings(since, project))

    @retried
    def send_report(self, channel: str, *, since: When | None = None, project: str | None = None) -> Report:
        """Make the report and queue it for a channel, from where it is delivered like any alert."""
        self.ctx.actor.require("operator")
        self.ctx.actor.require_all_projects()
        channel, findings = storable(channel, "The channel's name"), self._findings(since, project)
        with self.ctx.write("operator") as tx:
            channels = catalog.current(tx).channels
            if channel not in channels:
                hint = did_you_mean(channel, channels) or " Define one under `channels:` in a task file."
                raise NotFound(f"There is no channel {channel!r}.{hint}")
            daily = channels[channel].report
            send.post(tx, tx.now, channel, findings, daily.timezone if daily else None)
            self.ctx.audit(tx, "report", "channel", channel)
        return _view(findings)

    def _findings(self, since: When | None, project: str | None) -> Findings:
        with self.ctx.read() as tx:
            start = tx.now - DAY if since is None else instant(since, tx.now)
            if start > tx.now:
                raise BadValue(f"{format_instant(start)} is in the future. Give an earlier time, such as '*-12h'.")
            return build.build(tx, self.ctx.settings, self._visible(tx, project), start)

    def _visible(self, tx: Tx, project: str | None) -> Visibility:
        """Refuse a project that has no tasks, of which a report could only say that all is well."""
        visible = self.ctx.visibility(project)
        if project is not None and not tasks.names(tx, visible):
            known = {name for name, _ in tasks.projects_and_categories(tx, self.ctx.visibility())}
            raise NotFound(f"There is no task in a project {project!r}.{did_you_mean(project, known)}")
        return visible


def _view(findings: Findings) -> Report:
    lists = {
        name: [ReportItem.model_validate(item) for item in getattr(findings, name)]
        for name in ("needs_attention", "warnings", "overruled")
    }
    headline = text.headline(len(findings.needs_attention), len(findings.warnings))
    return Report.of(findings, ok=not findings.needs_attention, headline=f"{headline}.", **lists)
