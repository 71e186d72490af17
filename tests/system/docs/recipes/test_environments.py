import os

from tests.support.waiting import need_program


def test_one_commit_deploys_differently_to_each_environment(read, tmp_path):
    need_program("git")
    reader = read("recipes/environments.md")
    reader.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    laptop, server = reader.folder, tmp_path / "server"
    reader.type("git init -b main && git config user.name Dev && git config user.email dev@example.com")
    reader.type("git add . && git commit -m 'Add the jobs' && git init --bare -b main ../origin")
    reader.type("git remote add origin ../origin && git push -u origin main && git clone ../origin ../server")

    def deploy():
        reader.folder = server
        output = reader.follow("Deploy")
        reader.folder = laptop
        return output

    assert "Reading from localhost" in reader.follow("Try a change in dev")
    reader.follow("Check each commit in CI")

    assert reader.type("git rev-parse --short HEAD").strip() in deploy().splitlines()[-2]  # before the time zone
    prod = reader.store()
    assert prod.show("sales-report").state == "scheduled"
    assert "retries: 3" in prod.export("sales-report")
    assert "Reading from prod-db" in reader.type("duly run sales-report --wait")

    reader.type("(cd ../server && DULY_DATABASE_URL=sqlite:///test.db sh deploy.sh test)")
    test = reader.store(f"sqlite:///{server}/test.db")
    assert (test.show("sales-report").state, "Reading from test-db" in test.export()) == ("paused", True)

    reader.follow("Remove a task", slice(3))
    reader.folder = server
    assert "- task cleanup" in reader.follow("Remove a task", slice(3, None))
    assert len(prod.tasks()) == 2
    deploy()
    assert [task.name for task in prod.tasks()] == ["sales-report"]
    reader.follow("Undo a change")
    deploy()
    assert [task.name for task in prod.tasks()] == ["cleanup", "sales-report"]
    reader.assert_all_typed()
