"""The path for other SQLAlchemy URLs, here PostgreSQL through psycopg2."""

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import fill, hours, ids

COPY = {"from": "plant", "to": "warehouse", "source": "t"}


@pytest.fixture
def portable(act, connect, postgres):
    def portable(name):
        database = connect(name, "postgresql")
        act.connections[name] = database.url.replace("postgresql:", "postgresql+psycopg2:")
        return database

    return portable


def test_a_new_table_keeps_precision_and_scale(act, connect, portable):
    plant, warehouse = connect("plant", "postgresql"), portable("warehouse")
    plant("create table t as select 19.99::numeric(10,2) a, timestamp '2026-01-02 17:30:00.123456' b, 1 / 3::float8 c")
    for write in {}, {"write": "upsert", "key": "a"}:
        act("copy", COPY | write)
        assert warehouse("select t::text from t") == plant("select t::text from t")


@pytest.mark.parametrize(
    ("value", "narrow"),
    [
        ("19.99", "numeric(10,1)"),
        ("19.99", "integer"),
        ("1 / 3::float8", "real"),
        ("'abc '::text", "varchar(3)"),
        ("timestamp '2026-01-02 17:30:00.5'", "timestamp(0)"),
        ("timestamp '2026-01-02 17:30'", "date"),
    ],
)
def test_a_value_that_the_column_cannot_hold_is_refused(act, connect, portable, value, narrow):
    connect("plant", "postgresql")(f"create table t as select {value} v")
    portable("warehouse")(f"create table t (v {narrow})")
    with pytest.raises(ActionFailed, match="column 'v' cannot hold"):
        act("copy", COPY)


@pytest.mark.parametrize("read", ["t", "select * from t"])
def test_the_driver_changes_no_value_that_it_reads(act, connect, portable, read):
    plant, warehouse = portable("plant"), connect("warehouse", "postgresql")
    plant(
        """create table t as select 1 n, jsonb '{"wei": 1.000000000000000001}' j, interval '1 month' i,
        timestamp 'infinity' ts, time '24:00' c, array[interval '1 month'] a"""
    )
    act("copy", {**COPY, "source": read, "target": "t"})
    assert warehouse("select t::text from t") == plant("select t::text from t")


@pytest.mark.parametrize("by", [{"time_column": "ts"}, {"cursor": "ts"}, {"cursor": "id"}])
def test_windows_and_cursors_double_nothing(act, portable, by):
    plant, warehouse = portable("plant"), portable("warehouse")
    fill(plant)
    for window in hours(8, 11), hours(9, 13):
        act("copy", {**COPY, "source": "readings", **by}, window=window)
    assert ids(warehouse) == ids(plant)
