from datetime import timedelta

import pytest

import duly


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_CONFIG", str(tmp_path / "config.toml"))
    return tmp_path / "config.toml"


def test_keywords_go_before_variables_and_those_before_the_file(file, monkeypatch):
    file.write_text('concurrency = 1\nport = 1\nlease = "1m"\n', encoding="utf-8-sig")
    monkeypatch.setenv("DULY_CONCURRENCY", "2")
    monkeypatch.setenv("DULY_PORT", "2")
    monkeypatch.setenv("DULY_LEASE", "")
    monkeypatch.setenv("DULY_ROLES", "scheduler, worker")
    settings = duly.Scheduler(concurrency=3, port=None).settings
    assert (settings.concurrency, settings.port, settings.lease) == (3, 2, timedelta(minutes=1))
    assert settings.roles == ("scheduler", "worker")


def test_each_fault_names_where_the_value_came_from(file, monkeypatch):
    file.write_text("concurency = 4\nport = 70000\n")
    monkeypatch.setenv("DULY_ROLES", "workr")
    with pytest.raises(duly.InvalidDefinition) as refusal:
        duly.Scheduler(lease="soon")
    text = str(refusal.value)
    assert f"{file}: unknown key 'concurency'. Did you mean 'concurrency'?" in text
    assert f"{file}: port: 70000 is too large" in text
    assert "DULY_ROLES: must be 'scheduler', 'worker' or 'web', not 'workr'" in text
    assert "lease: 'soon'" in text
    assert len(refusal.value.problems) == 4


@pytest.mark.parametrize(("text", "cause"), [(None, "No such file"), ("port = 1\nlease = 1m\n", "line 2")])
def test_a_file_that_cannot_be_read_is_named(file, text, cause):
    if text:
        file.write_text(text)
    with pytest.raises(duly.BadValue, match=rf"config\.toml cannot be read.*{cause}"):
        duly.Scheduler()


def test_with_nothing_set_the_store_is_in_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_CONFIG", "")
    monkeypatch.delenv("DULY_DATABASE_URL")
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert duly.Scheduler().settings.database_url.startswith(f"sqlite:///{tmp_path}/")


def test_a_path_in_place_of_a_url_is_explained():
    with pytest.raises(duly.BadValue, match="sqlite:///path"):
        duly.Scheduler("jobs.db")
