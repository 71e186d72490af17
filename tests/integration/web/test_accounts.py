from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import Actor
from duly.service.auth.authenticate import Authenticator
from duly.store.tables import whole_schema
from tests.support.api import PASSWORD, Site, refusal


def test_the_store_holds_no_password_token_session_or_setup_code(sqlite_world):
    world, gate = sqlite_world, Authenticator(sqlite_world)
    secrets = [gate.new_setup_code(), world.create_token("ci").secret]
    before = everything_in(world)
    world.create_user("ada", PASSWORD)
    secrets += [PASSWORD, gate.sign_in("ada", PASSWORD, "192.0.2.1")]
    stored = before + everything_in(world)
    assert "$argon2id$" in stored
    assert [secret for secret in secrets if secret in stored] == []


def everything_in(world):
    with world.store.read() as tx:
        return repr([tx.execute(sa.select(table)).all() for table in whole_schema().tables.values()])


def test_a_token_stops_working_when_revoked_or_expired(world):
    gate = Authenticator(world)
    lasting, brief = world.create_token("ci", role="Operator"), world.create_token("brief", expires_in="1h")
    assert gate.token_holder(lasting.secret) == Actor("token:ci", "operator")
    assert gate.token_holder(brief.secret)
    world.after("1h").revoke_token("ci")
    assert (gate.token_holder(lasting.secret), gate.token_holder(brief.secret)) == (None, None)


@pytest.mark.slow
def test_changes_to_a_user_hold_from_their_next_request(world):
    world.save(a={"schedule": "every 1h"})
    world.create_user("ada", PASSWORD, role="operator")
    ada = Site(world).browser("ADA")
    assert ada.post("/api/v1/tasks/a/pause").status_code == 200
    world.update_user("ada", role="viewer")
    assert refusal(ada.post("/api/v1/tasks/a/resume")) == (403, "forbidden")
    world.update_user("ada", projects=["finance"])
    assert ada.get("/api/v1/tasks/a").status_code == 404
    world.update_user("ada", projects="*")
    assert ada.get("/api/v1/tasks/a").status_code == 200
    world.delete_user("ada")
    world.create_user("ada", PASSWORD, role="admin")
    assert refusal(ada.get("/api/v1/me")) == (401, "not_signed_in")


def test_a_session_ends_with_logout_a_reset_or_two_weeks(sqlite_world):
    world, site = sqlite_world, Site(sqlite_world)
    world.create_user("ada", PASSWORD)
    leaving, staying = site.browser("ada"), site.browser("ada")
    kept = {"Cookie": f"duly_session={leaving.cookies['duly_session']}"}
    leaving.post("/logout")
    assert not leaving.cookies and leaving.get("/api/v1/me", headers=kept).status_code == 401
    assert staying.get("/api/v1/me").status_code == 200
    world.update_user("ada", password="another one")
    assert staying.get("/api/v1/me").status_code == 401
    latest = site.browser("ada", "another one")
    world.after("14d")
    assert latest.get("/api/v1/me").status_code == 401


def test_changing_my_password_needs_the_old_one_and_ends_my_other_sessions(sqlite_world):
    site = Site(sqlite_world)
    sqlite_world.create_user("ada", PASSWORD)
    here, elsewhere = site.browser("ada"), site.browser("ada")
    assert here.post("/api/v1/me/password", json={"current": "a guess", "new": "café crème"}).status_code == 400
    assert here.post("/api/v1/me/password", json={"current": PASSWORD, "new": "café crème"}).status_code == 200
    assert [client.get("/api/v1/me").status_code for client in (here, elsewhere)] == [200, 401]
    site.browser("ada", "cafe\u0301 cre\u0300me")


def test_two_admins_who_remove_each_other_at_once_leave_one(world):
    for name in ("ada", "bob"):
        world.create_user(name, PASSWORD, role="admin")
    with ThreadPoolExecutor() as pool:
        errors = [each.exception() for each in [pool.submit(world.delete_user, name) for name in ("ada", "bob")]]
    assert sorted(type(error).__name__ for error in errors) == ["NoneType", "Refused"]
    (last,) = world.users()
    for change in ({"role": "editor"}, {"projects": ["finance"]}):
        with pytest.raises(Refused, match="last admin"):
            world.update_user(last.name, **change)
    assert world.users() == [last]


def test_an_admin_of_some_projects_cannot_widen_access(sqlite_world):
    world = sqlite_world
    world.create_user("root", PASSWORD, role="admin")
    world.create_user("ada", PASSWORD, role="admin", projects=["finance"])
    world.create_token("both", projects=["finance", "plant"])
    ada = world.acting_as(Actor("ada", "admin", frozenset(["finance"])))
    for projects in (None, "*", ["*"], ["finance", "plant"]):
        with pytest.raises(Forbidden):
            ada.create_token("wide", projects=projects)
        with pytest.raises(Forbidden):
            ada.create_user("wide", PASSWORD, projects=projects)
    with pytest.raises(Forbidden):
        ada.update_user("ada", projects="*")
    for reach in (lambda: ada.update_user("root", password=PASSWORD), lambda: ada.revoke_token("both")):
        with pytest.raises(NotFound):
            reach()
    ada.create_token("narrow", projects="finance")
    assert [each.name for each in (*ada.users(), *ada.tokens())] == ["ada", "narrow"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda world: world.create_user("ada", "short"), "8 to 1,024 characters"),
        (lambda world: world.create_user("token:ci", PASSWORD), "holds ':'"),
        (lambda world: world.create_token("ci", role="editer"), "Did you mean 'editor'"),
        (lambda world: world.create_token("ci", projects=[]), "list of projects is empty"),
        (lambda world: world.create_token("ci", expires_in="0s"), "from a second"),
    ],
)
def test_a_bad_account_is_refused_with_the_cause(sqlite_world, call, words):
    with pytest.raises(BadValue, match=words):
        call(sqlite_world)
    assert sqlite_world.users() == sqlite_world.tokens() == []


def test_accounts_are_managed_through_the_api_and_audited(sqlite_world):
    admin = Site(sqlite_world).client()
    user = {"name": "ada", "password": PASSWORD, "projects": ["finance"]}
    assert admin.post("/api/v1/users", json=user).status_code == 201
    assert refusal(admin.post("/api/v1/users", json={**user, "name": "Ada"})) == (409, "refused")
    assert admin.patch("/api/v1/users/ada", json={"role": "editor"}).json()["projects"] == ["finance"]
    assert admin.patch("/api/v1/users/ada", json={"projects": None}).json()["projects"] is None
    admin.delete("/api/v1/users/ada")
    secret = admin.post("/api/v1/tokens", json={"name": "ci"}).json()["secret"]
    assert secret not in admin.get("/api/v1/tokens").text
    admin.delete("/api/v1/tokens/ci")
    trail = admin.get("/api/v1/audit", params={"limit": 6}).json()["items"][::-1]
    assert [(entry["action"], entry["name"], entry["detail"]) for entry in trail] == [
        ("create", "ada", "viewer of finance"),
        ("update", "ada", "editor of finance"),
        ("update", "ada", "editor of all projects"),
        ("delete", "ada", "editor of all projects"),
        ("create", "ci", "viewer of all projects"),
        ("revoke", "ci", "viewer of all projects"),
    ]


def test_a_setup_code_makes_one_admin_and_no_second(world):
    gate, visitor = Authenticator(world), Site(world).stranger()
    expired = gate.new_setup_code()
    world.after("1d")
    code, of_another_node = gate.new_setup_code(), gate.new_setup_code()
    first = {"name": "ada", "password": PASSWORD}
    for wrong in ("", "a guess", expired):
        assert refusal(visitor.post("/setup", json={**first, "code": wrong})) == (403, "forbidden")
    assert visitor.post("/setup", json={**first, "code": code, "password": "short"}).status_code == 400
    assert visitor.post("/setup", json={**first, "code": code}).status_code == 200
    assert visitor.get("/api/v1/me").json() == {"name": "ada", "role": "admin", "projects": None, "tasks": None}
    for used in (code, of_another_node):
        assert visitor.post("/setup", json={**first, "name": "bob", "code": used}).status_code == 403
    assert gate.new_setup_code() is None


def test_an_account_is_limited_to_tasks_besides_its_projects(world):
    world.save(reset={"project": "it"}, wipe={"project": "it"}, site={"project": "web"})
    desk = Site(world).client("viewer", ["web"], ["reset"])
    assert [task["name"] for task in desk.get("/api/v1/tasks").json()["items"]] == ["reset", "site"]
    assert [task["name"] for task in desk.get("/api/v1/tasks?project=it").json()["items"]] == ["reset"]
    assert desk.get("/api/v1/me").json()["tasks"] == ["reset"]
    world.create_user("reset", PASSWORD)
    assert {entry["kind"] for entry in desk.get("/api/v1/audit").json()["items"]} == {"task"}


def test_changing_one_limit_keeps_the_other_and_never_widens_access_by_itself(world):
    world.save(reset={}, wipe={})
    admin = Site(world).client()

    def change(**body):
        user = admin.patch("/api/v1/users/bo", json=body).json()
        return user["error"]["message"] if "error" in user else (user["projects"], user["tasks"])

    world.create_user("bo", PASSWORD)
    assert change(tasks=["reset"]) == ([], ["reset"])
    assert change(role="starter", projects=None, tasks=["reset"]) == ([], ["reset"])  # as the console's form sends it
    assert "is empty" in change(tasks=None)
    assert "Did you mean 'wipe'" in change(tasks=["wip"])
    world.delete("reset")
    assert change(projects=["web"], tasks=["reset", "wipe"]) == (["web"], ["reset", "wipe"])
    assert change(projects=["it"]) == (["it"], ["reset", "wipe"])
    assert "includes every task" in change(projects=["*"], tasks=["wipe"])
    assert change(projects=None) == (None, None)


def test_a_limited_admin_gives_and_manages_access_only_to_tasks_that_they_see(world):
    world.save(pay={"project": "finance"}, site={"project": "web"})
    world.create_token("theirs", projects=["web"], tasks=["pay"])
    wes = world.acting_as(Actor("wes", "admin", frozenset({"web"})))
    with pytest.raises(NotFound):
        wes.create_token("wide", tasks=["pay"])
    wes.create_token("narrow", tasks=["site"])
    assert [token.name for token in wes.tokens()] == ["narrow"]
