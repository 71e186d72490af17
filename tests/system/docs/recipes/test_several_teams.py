import json

from tests.support.teams import ACCOUNTS, needs_root
from tests.support.waiting import need_program, wait_for


@needs_root
def test_a_team_deploys_its_own_tasks_and_reaches_nothing_of_the_other(read):
    """Accounts that every system has stand in for the teams' own."""
    need_program("curl")
    need_program("jq")
    reader = read("recipes/several-teams.md", {f"run_as: {team}": f"run_as: {name}" for team, name in ACCOUNTS.items()})
    reader.env |= {"WEB_API_KEY": "12345678", "FINANCE_API_KEY": "not-for-the-web-team"}
    reader.follow("Set up the projects")
    reader.follow("Give each team a token")
    store = reader.store()

    def output_of(number):
        wait_for(lambda: store.show_run(number).ended_at)
        return [line.text for line in store.logs(run=number)]

    reader.follow("Deploy a team's tasks")
    assert f"Running as {ACCOUNTS['web']}, with a key of 8 characters" in output_of(1)
    assert json.loads(reader.follow("What the other team sees", slice(1)))["items"] == []
    assert json.loads(reader.follow("What the other team sees", slice(1, 2)))["error"]["code"] == "not_found"

    file = reader.folder / "web.yaml"
    original, (_, send, _) = file.read_text(), reader.page.commands("Deploy a team's tasks")
    for old, new in [("env:WEB_API_KEY", "env:FINANCE_API_KEY"), ("project: web", "project: finance")]:
        file.write_text(original.replace(old, new))
        assert "finance" in reader.type(send, status=22).lower()
    assert store.show("sitemap").revision == 1

    file.write_text(original.replace("${#API_KEY}", "${#FINANCE_API_KEY}"))
    reader.follow("Deploy a team's tasks")
    assert f"Running as {ACCOUNTS['web']}, with a key of 0 characters" in output_of(2)
    reader.assert_all_typed()
