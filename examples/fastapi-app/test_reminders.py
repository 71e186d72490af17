import database
import jobs
import pytest
from fastapi.testclient import TestClient
from main import app
from sqlalchemy import create_engine

import duly.testing


@pytest.fixture
def sent(monkeypatch):
    mails = []
    monkeypatch.setattr(jobs, "send_mail", lambda to, subject: mails.append(to))
    return mails


@pytest.fixture
def sim():
    with duly.testing.simulate(jobs.scheduler, at="2027-01-04 09:00") as simulation:
        jobs.scheduler.pause("measure")  # or three days would be 259,200 runs
        yield simulation


@pytest.fixture
def client(sim, tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/test.db")
    database.Base.metadata.create_all(engine)
    database.Session.configure(bind=engine)
    with TestClient(app) as client:
        yield client


def test_a_user_is_reminded_after_three_days(client, sim, sent):
    client.post("/users/ann@example.com")
    sim.advance("71h")
    assert sent == []
    sim.advance("1h")
    assert sent == ["ann@example.com"]


def test_a_user_who_confirms_is_not_reminded(client, sim, sent):
    client.post("/users/ann@example.com")
    assert client.post("/users/ann@example.com/confirm").status_code == 204
    sim.advance("3d")
    assert sent == []


def test_a_sign_up_that_fails_leaves_no_reminder(client, sim, sent):
    client.post("/users/ann@example.com")
    sim.advance("3d")
    assert client.post("/users/ann@example.com").status_code == 409
    sim.advance("3d")
    assert sent == ["ann@example.com"]


def test_each_reading_has_its_due_time(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "HERE", tmp_path)
    jobs.measure(duly.testing.context(due_at="2027-01-04 09:00"))
    assert (tmp_path / "load.csv").read_text().startswith("2027-01-04T09:00:00+00:00,")
