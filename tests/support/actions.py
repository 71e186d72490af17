"""Call data actions with a real Context, backed by lists in place of a worker."""

from datetime import datetime

import pytest
import sqlalchemy as sa

from duly.execution.actions.dispatch import call, finish_transactions
from duly.execution.context import Context
from duly.timing.instants import to_micros


class Stopped(BaseException):
    """As TERM raises in a child process."""


def micros(text):
    return to_micros(datetime.fromisoformat(text))


class Runner:
    def __init__(self, folder):
        self.folder = folder
        self.lines, self.totals, self.notes, self.connections = [], {}, {}, {}
        self.previous_result, self.positions, self.bases = None, {}, {}

    def context(self, window=None, **facts):
        due_at = micros("2027-01-05T12:00Z")
        usual = {"task": "job", "run_id": 1, "attempt": 1, "due_at": due_at, "nominal_at": due_at, "timezone": "UTC"}
        usual |= {"params": {}, "step": None, "item": None, "folder": str(self.folder), "atomic": False}
        usual["business_date"] = "2027-01-05"
        return Context({**usual, "window": window and tuple(map(micros, window)), **facts}, self)

    def __call__(self, kind, options, operation="run", **facts):
        self.totals = {}
        return call(operation, kind, options, self.context(**facts))

    def log(self, level, text):
        self.lines.append((level, text))

    def warnings(self):
        return [text for level, text in self.lines if level == "warning"]

    def measure(self, totals):
        self.totals = totals

    def wait_for_stop(self, seconds):
        return False

    def ask(self, question, *arguments):
        return {
            "previous_result": lambda: self.previous_result,
            "connection_url": lambda name: self.connections.get(name, name),
            "position": lambda key, *_: self.positions.get(key),
            "set_position": self.set_position,
            "position_basis": lambda key: (key, self.bases.get(key, {})),
            "note": self.notes.get,
            "save_note": self.save_note,
        }[question](*arguments)

    def set_position(self, key, value, scoped, basis=None):
        self.positions[key], self.bases[key] = value, basis or {}

    def save_note(self, key, value):
        self.notes[key] = value


class Database:
    def __init__(self, url):
        self.url = url
        self.is_postgres = url.startswith("postgresql")
        self.is_sqlite = url.startswith("sqlite")
        self.engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def __call__(self, *statements):
        """Run and commit. Returns the last statement's rows."""
        with self.engine.begin() as connection:
            for statement in statements:
                answer = connection.exec_driver_sql(statement if self.is_sqlite else statement.replace("%", "%%"))
            return [tuple(row) for row in answer] if answer.returns_rows else None

    def column(self, query):
        return [row[0] for row in self(query)]

    def tables(self):
        return sa.inspect(self.engine).get_table_names()


@pytest.fixture
def act(tmp_path):
    yield Runner(tmp_path)
    finish_transactions(False)
