"""The ping URLs of external tasks, and receiving what is sent to them."""

import hashlib
import json
import uuid

from duly.engine.maintenance.console_link import console_url
from duly.errors import BadValue, NotFound, Refused
from duly.execution.output import Output
from duly.model.runs.outcome import LogLine, Outcome
from duly.model.secrets import Secrets
from duly.service.auth.credentials import digest
from duly.service.context import LOCK_TIMEOUT, ServiceContext, TopicService
from duly.service.transactions import retried, retry
from duly.service.triggers.rate_limit import check_rate
from duly.service.views import View
from duly.store.definitions import tasks
from duly.store.runs import idempotency
from duly.store.tables.triggers import PingKey
from duly.store.triggers import ping_keys
from duly.text import command_line, format_instant
from duly.timing.instants import DAY
from duly.transitions.triggers import ping
from duly.transitions.triggers.ping import Ping

LOGGED_BYTES = 100_000
"""Of a longer body, the log keeps the head and the tail."""
_REMEMBER_IDS = 7 * DAY
_MAX_MESSAGE = 300


class PingUrl(View):
    """Where a job that runs elsewhere reports."""

    task: str
    url: str
    """It holds the key, of which the store keeps only a hash."""
    renewed: bool
    """Whether an earlier URL has stopped working."""


class PingService(TopicService):
    @retried
    def ping_url(self, task: str, *, renew: bool = False, reason: str | None = None) -> PingUrl:
        """Make an external task's ping URL. It is shown this once; `renew` makes a new one, and ends the old."""
        with self.ctx.write("editor") as tx:
            row = self.ctx.task(tx, task, lock=True)
            if row.report_within is None or row.revision is None:
                raise Refused(f"{row.name} is not a deployed external task. Give it 'external' in place of an action.")
            old = ping_keys.of_tasks(tx, [row.name]).get(row.name)
            if old and not renew:
                raise Refused(
                    f"The ping URL of {row.name} was made at {format_instant(old.created_at, row.timezone)}, and only "
                    f"its hash is stored. To replace it with a new one: {command_line('ping-url', row.name, '--renew')}"
                )
            key = str(uuid.uuid4())  # some of healthchecks.io's clients take nothing else
            ping_keys.save(tx, PingKey(row.name, digest(key), tx.now))
            self.ctx.audit(tx, "ping_url", "task", row.name, row.project, "renewed" if old else "made", reason=reason)
            base = console_url(tx, self.ctx.settings) or f"http://localhost:{self.ctx.settings.port}"
        return PingUrl(task=row.name, url=f"{base}/ping/{key}", renewed=old is not None)


def receive(ctx: ServiceContext, key: str, signal: str, rid: str | None, body: bytes) -> None:
    """Record a ping. `signal` is what follows the key, and `rid` the client's name for one execution of its job."""
    unknown = NotFound("No task has this ping URL. It may have been renewed, or its task removed.")
    hashed = digest(key.lower())
    with ctx.store.read() as tx:  # strangers never take the write lock
        name = ping_keys.task_of(tx, hashed)
    if name is None:
        raise unknown
    report = _read(signal.lower(), body)._replace(has_id=bool(rid))
    execution = digest(json.dumps(["ping", hashed, rid]))
    request = hashlib.sha256(f"{signal.lower()} ".encode(errors="surrogatepass") + body).hexdigest()

    def commit() -> None:
        with ctx.store.write(lock_timeout=LOCK_TIMEOUT) as tx:
            task = tasks.named(tx, [name], lock=True).get(name)
            if task is None or task.report_within is None or ping_keys.task_of(tx, hashed) != name:
                raise unknown
            earlier = idempotency.find(tx, execution) if rid else None
            found = report._replace(run_id=earlier.run_id, is_resent=earlier.request == request) if earlier else report
            run_id = ping.receive(tx, tx.now, task, found, ctx.settings.output_limit, check_rate)
            if rid and run_id and (report.kind == "end" or (report.kind == "start" and run_id != found.run_id)):
                idempotency.remember(tx, execution, request, run_id, tx.now + _REMEMBER_IDS)

    retry(ctx.store, commit)


def _read(signal: str, body: bytes) -> Ping:
    lines: list[LogLine] = []
    if text := body.decode(errors="replace").rstrip():
        output = Output(lines.extend, Secrets(), LOGGED_BYTES)
        output.add(LogLine("info", text))
        output.close()
    last_line = f": {lines[-1].text.strip()[:_MAX_MESSAGE]}" if lines else ""
    if signal == "start":
        return Ping("start", Outcome(), lines)
    if signal == "log":
        return Ping("log", Outcome(), lines)
    if not signal:
        return Ping("end", Outcome(), lines)
    if signal == "fail":
        return Ping("end", Outcome("failed", "reported", f"reported a failure{last_line}"), lines)
    if signal.isascii() and signal.isdecimal() and len(signal) <= 3 and (code := int(signal)) <= 255:
        failure = Outcome("failed", "exit_code", f"exit code {code}{last_line}", code)
        return Ping("end", failure if code else Outcome(exit_code=0), lines)
    raise BadValue("After the key comes nothing, /start, /fail, /log, or an exit code from 0 to 255.")
