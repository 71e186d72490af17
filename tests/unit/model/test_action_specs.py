import pytest
from pydantic import ValidationError

from duly.model.actions.spec import DATA_ACTIONS, ActionSpec

COPY = {"from": "plant", "to": "warehouse", "source": "readings"}


def action(**data):
    spec = ActionSpec.model_validate(data)
    assert ActionSpec.model_validate(spec.to_data()) == spec
    return spec.data_action


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ({"copy": COPY}, "plant.readings → warehouse.readings"),
        ({"copy": {"from": "plant", "source": "select 1", "to": "a.csv"}}, "plant.(query) → a.csv"),
        ({"sql": {"connection": "postgresql://me:s3cr@t@db/shop", "run": "vacuum"}}, "postgresql://db/shop: vacuum"),
        ({"sql": {"connection": "db", "run": "alter role a password 's3cret'"}}, "db: alter role a password…"),
        ({"http": "https://me:s3cret@example.com/a?key=s3cret"}, "GET https://example.com/a"),
        ({"files": {"action": "Move", "folder": "in", "glob": "*.csv", "to": "out"}}, "move in/*.csv → out"),
        ({"celery": {"task": "a.b", "broker": "redis://:s3cret@cache/0"}}, "celery a.b → redis://cache/0"),
    ],
)
def test_an_action_describes_itself_without_secrets(data, line):
    assert action(**data).describe() == line


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"sql": {"connection": "db"}}, "either 'run'"),
        ({"copy": {**COPY, "write": "upsert"}}, "go together"),
        ({"copy": {**COPY, "to": "plant"}}, "the same table"),
        ({"copy": {**COPY, "source": "select :window_start", "target": "t"}}, "would replace the whole table"),
        ({"copy": {"from": "plant", "source": "t", "file": "a.xlsx"}}, "must end in .csv"),
        ({"http": {"url": "example.com"}}, "must start with http"),
        ({"http": {"url": "http://example.com", "accept": "ok"}}, "not a status"),
        ({"files": {"action": "delete", "folder": "a", "glob": "../*"}}, "leads out of the folder"),
        ({"files": {"action": "archive", "folder": "a", "to": "b"}}, "must end in one of"),
    ],
)
def test_a_contradiction_is_refused_on_saving(data, message):
    with pytest.raises(ValidationError, match=message):
        ActionSpec.model_validate(data)


def test_an_action_says_what_it_needs():
    assert action(copy={**COPY, "to": "${env:URL}"}).connections() == ("plant",)
    assert action(copy=COPY).transaction_connection == "warehouse"
    assert action(sql={"connection": "db", "run": "select :window_end"}).needs_window
    assert not action(sql={"connection": "db", "run": "select ':window_end' -- :window_start"}).needs_window
    assert action(http={"url": "http://example.com", "json": {"a": "{window_end}"}}).needs_window
    assert not action(http={"url": "http://example.com", "method": "post"}).undoes_itself


def test_the_table_of_actions_follows_from_the_fields():
    assert list(DATA_ACTIONS) == ["sql", "copy", "http", "files", "celery", "plugin"]
    with pytest.raises(ValidationError, match="Give one of: command, ssh, python, sql, copy, http, files, celery "):
        ActionSpec.model_validate({})
