import csv
import json

import pytest
from pyarrow import parquet

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import fill, hours


def export(file, **more):
    return "copy", {"from": "plant", "source": "readings", "time_column": "ts", "file": file, **more}


def rows(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    with path.open(newline="") as lines:
        return list(csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "name", ["all", "r-{window_start}", "{window_end:%Y/%H}/r", "day-{window_start:%F}", "{run_id}"]
)
def test_a_retry_or_a_rewind_doubles_nothing(act, plant, tmp_path, name, ending):
    fill(plant)
    for run_id, window in enumerate([(8, 10), (10, 12), (10, 12), (12, 13), (9, 11), (11, 13)]):
        act(*export(f"out/{name}.{ending}"), window=hours(*window), run_id=run_id)
    found = [int(row["id"]) for path in (tmp_path / "out").rglob(f"*.{ending}") for row in rows(path)]
    assert sorted(found) == [8, 9, 10, 11, 12]


def test_cells_stay_text_in_a_spreadsheet(act, plant, tmp_path):
    texts = ["=1+1", " @a", "+49 89", "-x", "-1.5", 'a,"b"\nc']
    fill(plant, *(f"-1, '2027-01-05 08:00:00', '{text}'" for text in texts))
    act(*export("a.csv"), window=hours(8, 9))
    act(*export("a.csv"), window=hours(9, 10))
    found = rows(tmp_path / "a.csv")
    assert [row["value"] for row in found] == ["'=1+1", "' @a", "'+49 89", "'-x", "-1.5", 'a,"b"\nc']
    assert found[0]["id"] == "-1"


def test_a_read_that_fails_half_way_leaves_the_files_as_they_were(act, connect, tmp_path):
    fill(connect("plant", "postgresql"))
    act(*export("out/{window_start}.csv"), window=hours(8, 13))
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    query = "select id / (n - 100) as id, ts, value from readings, generate_series(1, 200) n"
    with pytest.raises(ActionFailed, match="division by zero"):
        act(*export("out/{window_start}.csv", source=query), window=hours(9, 13))
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_append_adds_rows_but_not_under_other_columns(act, plant, tmp_path):
    fill(plant)
    for _ in range(2):
        act(*export("a.csv", write="append"), window=hours(8, 9))
    with pytest.raises(ActionFailed, match="has the columns"):
        act(*export("a.csv", write="append", source="select ts from readings"), window=hours(8, 9))
    assert [row["id"] for row in rows(tmp_path / "a.csv")] == ["8", "8"]


def test_an_item_cannot_lead_to_another_folder(act, connect):
    fill(connect("plant", "sqlite"))
    with pytest.raises(ActionFailed, match="another folder"):
        act(*export("out/{item}.csv"), window=hours(8, 9), item="../a")


def test_csv_for_programs_leaves_formulas_alone(act, plant, tmp_path):
    fill(plant, "1, '2027-01-05 08:00:00', '+4915112345'")
    act(*export("a.csv", csv={"escape_formulas": False}), window=hours(8, 9))
    assert (rows(tmp_path / "a.csv")[0]["value"], act.warnings()) == ("+4915112345", [])
    act(*export("a.csv"), window=hours(8, 9))
    assert "escape_formulas: false" in act.warnings()[0]


def test_csv_is_written_in_the_given_spelling(act, plant, tmp_path):
    plant("create table t (amount numeric(5,2), name text, note text)", "insert into t values (-1.25, 'Zoë;', '')")
    options = {"from": "plant", "source": "t", "file": "a.csv", "csv": {"decimal": ",", "encoding": "cp1252"}}
    act("copy", options)
    plant("insert into t values (1, '😀', null)")
    with pytest.raises(ActionFailed, match="column 'name' cannot hold '😀': cp1252 has no"):
        act("copy", options)
    assert (tmp_path / "a.csv").read_bytes() == b'amount;name;note\r\n-1,25;"Zo\xeb;";""\r\n'


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_file_gains_or_ignores_a_new_column(act, plant, tmp_path, ending):
    fill(plant)
    act(*export(f"a.{ending}"), window=hours(8, 9))
    plant("alter table readings add more text default 'x'")
    act(*export(f"a.{ending}", new_columns="ignore"), window=hours(9, 10))
    act(*export(f"a.{ending}", new_columns="add"), window=hours(10, 11))
    assert [row.get("more") or None for row in rows(tmp_path / f"a.{ending}")] == [None, None, "x"]


def test_parquet_has_the_sources_types(act, connect, tmp_path):
    plant = connect("plant", "postgresql")
    plant("create table t (a numeric(10,2), b timestamptz, c date, d boolean, e bytea, f numeric)")
    options = {"from": "plant", "source": "t", "file": "a.parquet"}
    act("copy", options)
    assert list(map(str, parquet.read_schema(tmp_path / "a.parquet").types)) == [
        *("decimal128(10, 2)", "timestamp[us, tz=UTC]", "date32[day]", "bool", "binary", "decimal128(38, 18)")
    ]
    plant("insert into t values (19.99, '2027-01-05 08:00:00.5Z', '2027-01-05', true, 'a', 1e-18)")
    act("copy", options, timezone="Asia/Kolkata")
    assert [tuple(row.values()) for row in rows(tmp_path / "a.parquet")] == plant("select * from t")
