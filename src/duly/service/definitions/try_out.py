"""Testing a channel or a connection from this process, before it is saved."""

from duly.errors import BadValue, InvalidDefinition
from duly.model.alerts.notify import ChannelSpec
from duly.model.secrets import Secrets
from duly.model.tasks.resources import ConnectionSpec
from duly.service.alerts import AlertService
from duly.service.context import TopicService, one_of
from duly.service.definitions.edit import read_one
from duly.service.transactions import retried
from duly.service.views import View
from duly.text import error_words

_CONNECT_WITHIN = 15.0


class TestAnswer(View):
    """What one server answered to a test."""

    via: str
    ok: bool
    answer: str
    """With secrets masked."""


class TryOutService(TopicService):
    def try_out(self, kind: str, name: str, yaml: str) -> list[TestAnswer]:
        """Send a real message by a channel, or connect to a connection's database. Nothing is saved."""
        self.ctx.actor.require("editor")
        self.ctx.actor.require_all_projects()
        chosen = one_of(kind, ("channel", "connection"), "kind that can be tested")
        bundle = read_one("channel" if chosen == "channel" else "connection", name.strip() or "unnamed", yaml)
        if bundle.problems:
            raise InvalidDefinition(bundle.problems)
        (entry,) = bundle.entries
        self._record(entry.kind, entry.name)
        if isinstance(entry.spec, ChannelSpec):
            trial = AlertService(self.ctx).send_test(entry.name, entry.spec)
            return [TestAnswer.model_validate(each) for each in trial.answers]
        assert isinstance(entry.spec, ConnectionSpec)
        return [_connect(entry.name, entry.spec.url, self.ctx.settings.machine)]

    @retried
    def _record(self, kind: str, name: str) -> None:
        with self.ctx.write("editor") as tx:
            self.ctx.audit(tx, "test", kind, name)


def _connect(name: str, written: str, machine: str) -> TestAnswer:
    from duly.channels.delivery import call_with_timeout
    from duly.execution.actions.sql.probe import probe

    secrets = Secrets()
    try:
        url = secrets.resolve_url(written).strip()
        secrets.remember_password(url)
        if "://" not in url:
            raise BadValue("this is not a URL. Write it like postgresql://user@host/database")
        ok, text = True, f"connected to {call_with_timeout(_CONNECT_WITHIN, lambda: probe(url, name))}"
    except Exception as error:  # any driver may raise anything
        ok, text = False, error_words(error)
    return TestAnswer(via=f"from {machine}", ok=ok, answer=f"{secrets.mask(text)}.")
