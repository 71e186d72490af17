from tests.support.command_line import row

READINGS = {"command": "echo $DULY_WINDOW_START >> seen", "window": {"start": "2020-06-01", "max": "1d"}}
SPAN = "--from", "2020-01-01", "--to", "2020-01-04"


def test_a_watermark_rewinds_but_yes_never_stands_in_for_skip_data(duly):
    duly.save(readings=READINGS)
    assert "to 2020-05-01 09:00:00 JST" in duly("watermark", "readings", "--set", "2020-05-01").stdout
    assert "--skip-data" in duly("watermark", "readings", "--set", "2020-07-01", "--yes", status=1).stderr
    assert "2020-05-01 09:00:00" in row(duly("list").stdout, "readings")
    duly("watermark", "readings", "--set", "2020-07-01", "--skip-data")
    looked = duly("watermark", "readings")
    assert ("2020-07-01 09:00:00 JST" in looked.stdout, looked.stderr) == (True, "")


def test_a_backfill_works_off_its_chunks_here(duly, tmp_path):
    duly.save(readings=READINGS)
    result = duly("backfill", "readings", *SPAN)
    assert [line[:10] for line in (tmp_path / "seen").read_text().split()] == ["2020-01-01", "2020-01-02", "2020-01-03"]
    assert "3 chunks" in result.stdout
    assert "100%" in result.stderr
    assert "2020-01-03 09:00:00 → 2020-01-04 09:00:00" in row(duly("runs").stdout, 3)


def test_a_failed_backfill_says_how_to_go_on(duly, tmp_path):
    duly.save(readings={**READINGS, "command": "case $DULY_WINDOW_START in 2020-01-02*) test -f mended;; esac"})
    advice = duly("backfill", "readings", *SPAN, status=1).stderr.rpartition("`duly ")[2].partition("`")[0]
    (tmp_path / "mended").touch()
    assert "2 chunks" in duly(*advice.split()).stdout


def test_no_wait_only_queues_a_backfill(duly):
    duly.save(readings=READINGS)
    assert "No node serves" in duly("backfill", "readings", *SPAN, "--no-wait").stderr
    assert [run["state"] for run in duly.json("runs")] == ["queued"]


def test_a_lock_is_held_awaited_and_freed(duly):
    duly.save({"locks": {"disk": {"capacity": 2}}}, backup={"command": "true", "locks": ["disk"]})
    assert row(duly("lock").stdout, "disk") == ["disk", "2", "free"]
    duly("lock", "hold", "disk", "--reason", "fsck")
    duly("run", "backup")
    shown = duly("lock").stdout
    assert all(part in shown for part in ("(by hand)", "fsck", "backup (run 1)"))
    assert duly.json("lock", "free", "disk")["holders"] == []


def test_a_position_is_shown_rewound_and_reset(duly, tmp_path):
    (tmp_path / "jobs.py").write_text("def job(ctx): ctx.set_position('id', 2**70)")
    duly.save(orders={"python": "jobs:job"})
    duly("run", "orders", "--wait")
    assert str(2**70) in duly("watermark", "orders").stdout
    assert duly.json("watermark", "orders", "--set", str(2**70 - 1))["positions"] == {"id": 2**70 - 1}
    assert str(2**70 - 1) in duly("show", "orders").stdout
    assert "Reset 1 position" in duly("watermark", "orders", "--reset").stdout


def test_a_backfill_works_off_its_followers_here_and_goes_on_after_their_failure(duly, tmp_path):
    command = "case $DULY_WINDOW_START in 2020-01-03*) test -f mended || exit 1;; esac; echo report >> seen"
    duly.save(readings=READINGS, report={"command": command, "window": {"follows": "readings"}})
    failed = duly("backfill", "readings", *SPAN, "--downstream", status=1)
    (tmp_path / "mended").touch()
    assert "readings, report" in duly(*failed.stderr.rpartition("`duly ")[2].partition("`")[0].split()).stdout
    seen = [line[:10] for line in (tmp_path / "seen").read_text().split()]
    assert seen == ["2020-01-01", "report", "2020-01-02", "report", "2020-01-03", "report"]
    assert "watermark of report" in duly("watermark", "readings", "--set", "2019-01-01").stdout


def test_a_backfill_that_has_stopped_is_shown_and_cancelled(duly):
    duly.save(readings={**READINGS, "command": "false"})
    duly("backfill", "readings", *SPAN, status=1)
    assert "stopped (backfill 1)" in duly("show", "readings").stdout
    assert "is not loaded" in duly("cancel-backfill", "readings", 1).stdout
    assert duly.json("show", "readings")["backfills"] == []
