"""The jobs of several crontabs all arrive, and importing one again doubles nothing."""

import pytest

from duly.errors import BadValue, InvalidDefinition

PAIRS = {
    "folder": ("@daily cd /srv/shop && php artisan schedule:run", "@daily cd /srv/blog && php artisan schedule:run"),
    "argument": ("@daily backup --shop", "@daily backup --blog"),
    "time": ("0 1 * * * backup", "0 2 * * * backup"),
    "variable": ("SITE=shop\n@daily backup", "SITE=blog\n@daily backup"),
    "zone": ("CRON_TZ=Asia/Tokyo\n@daily backup", "CRON_TZ=Europe/Rome\n@daily backup"),
    "recipient": ("MAILTO=ops,ann\n@daily backup", "MAILTO=ops,bo\n@daily backup"),
    "sender": ("MAILTO=ops\nMAILFROM=shop\n@daily backup", "MAILTO=ops\nMAILFROM=blog\n@daily report"),
}


def commands(world):
    return {task.name: world.show(task.name).definition["command"] for task in world.tasks()}


@pytest.mark.parametrize("together", [True, False], ids=["together", "in turn"])
@pytest.mark.parametrize("texts", PAIRS.values(), ids=PAIRS)
def test_both_of_two_like_jobs_arrive_and_only_once(sqlite_world, tmp_path, texts, together):
    world, paths = sqlite_world, [tmp_path / "shop.cron", tmp_path / "blog.cron"]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"{text}\n")
    imports = [paths] if together else [[path] for path in paths]
    changes = [change for files in imports for change in world.import_files(*files).changes]
    names = [change.name for change in changes if change.kind == "task"]
    assert {change.action for change in changes} == {"add"}
    assert len(names) == 2
    assert not any(name.endswith("-2") for name in names)
    for files in (paths, paths[::-1], paths[1:], paths[:1] * 2):
        assert world.import_files(*files).changes == world.import_files(*files, overwrite=True).changes == []


def test_a_changed_line_is_added_with_a_warning_or_replaces_its_task_with_overwrite(world):
    world.import_text("0 1 * * * backup --shop\n0 1 * * * report\n", "crontab")
    edited = "0 1 * * * backup --shop --fast\n0 2 * * * report\n"
    added = world.import_text(edited, "crontab", dry_run=True)
    assert [change.action for change in added.changes] == ["add", "add"]
    assert [warning.rpartition(": ")[2] for warning in added.warnings] == ["duly delete backup", "duly delete report"]
    world.import_text(edited, "crontab", overwrite=True)
    assert commands(world) == {"backup": "backup --shop --fast", "report": "report"}
    assert world.show("report").definition["schedule"]["cron"] == "0 2 * * *"


def test_not_even_overwrite_replaces_another_program_of_the_same_name(world):
    world.save(backup={"python": "jobs:backup"})
    world.import_text("@daily /srv/shop/backup.sh\n", "crontab", overwrite=True)
    world.import_text("@daily /srv/blog/backup.sh\n", "crontab", overwrite=True)
    assert [task.name for task in world.tasks()] == ["backup", "backup-blog", "backup-shop"]


def test_a_job_keeps_the_name_that_it_has(world):
    command = "cd /srv/shop && php artisan schedule:run"
    world.import_text(f"tasks: {{old: {{command: '{command}', cwd: '~', schedule: '@daily'}}}}", "yaml")
    with pytest.raises(InvalidDefinition, match=r"tasks\.old: this job is imported already"):
        world.import_text(f"@daily {command}\n", "crontab")
    world.import_text(f"@daily {command}\n", "crontab", overwrite=True)
    assert commands(world) == {"old": command}


def test_a_crontab_leaves_names_to_the_task_files_that_come_with_it(world, tmp_path):
    (tmp_path / "a.cron").write_text("@daily backup --all\n")
    (tmp_path / "b.yaml").write_text("tasks: {backup: {command: mine}}")
    world.import_files(tmp_path / "a.cron", tmp_path / "b.yaml")
    assert commands(world) == {"backup": "mine", "backup-all": "backup --all"}


def test_the_same_crontab_of_each_host_gives_tasks_of_its_own_and_only_once(sqlite_world):
    world, places = sqlite_world, [{"host": "web1"}, {"host": "web2"}, {"host": "db", "project": "dba", "prefix": "db"}]
    for place in places:
        world.import_text("@daily backup\n", "crontab", **place)
    for place in places:
        assert world.import_text("@daily backup\n", "crontab", overwrite=True, **place).changes == []
    placed = {task.name: (world.show(task.name).definition["host"], task.project) for task in world.tasks()}
    assert placed == {"backup": ("web1", "default"), "backup-web2": ("web2", "default"), "db-backup": ("db", "dba")}


def test_a_place_is_refused_for_what_is_no_crontab(sqlite_world):
    with pytest.raises(BadValue, match="are for crontabs"):
        sqlite_world.import_text("tasks: {a: {command: x}}", "yaml", host="web1")


def test_another_prefix_or_letter_case_doubles_no_job_in_silence(sqlite_world):
    def imported(host, prefix):
        return sqlite_world.import_text("@daily backup\n", "crontab", host=host, project="shop", prefix=prefix)

    imported("web1", "web1")
    with pytest.raises(InvalidDefinition, match="imported already"):
        imported("WEB1", "web1")
    assert "added as 'w1-backup', beside 'web1-backup'" in " ".join(imported("web1", "w1").warnings)
    assert "beside" not in " ".join(imported("web2", "web2").warnings)
