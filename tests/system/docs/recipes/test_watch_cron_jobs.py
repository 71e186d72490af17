from tests.support.waiting import need_program, wait_for


def test_a_success_a_failure_and_silence_are_seen_and_the_job_outlives_duly(read, mail):
    need_program("curl")
    reader = read("recipes/watch-cron-jobs.md")
    (crontab,) = reader.page.blocks("crontab")

    def cron_runs(script, status=0):
        (job := reader.folder / "cleanup.sh").write_text(f"#!/bin/sh\n{script}\n")
        job.chmod(0o755)
        return reader.type(crontab.text.split(maxsplit=5)[5], status)

    reader.set_clock("2027-01-05 02:00")
    reader.follow("Define the task")
    reader.set_clock("2027-01-05 03:00")
    assert cron_runs("echo Deleted 12 files") == ""

    reader.set_clock("2027-01-06 03:00")
    cron_runs("echo Cleaning; echo The disk is read-only >&2; exit 3", status=3)
    lines = wait_for(lambda: mail.mails)[0].get_content().splitlines()
    assert lines[-3:] == ["The end of its log:", "  | Cleaning", "  | The disk is read-only"]

    store = reader.store()
    reader.set_clock("2027-01-07 03:00")
    wait_for(lambda: store.runs(state="queued"))
    reader.set_clock("2027-01-07 03:11")
    wait_for(lambda: any("missed" in subject for subject in mail.subjects), "the mail about the missed run")
    assert [(f"{run.due_at:%d %H:%M}", run.state, run.exit_code) for run in store.runs()] == [
        ("07 03:00", "missed", None),
        ("06 03:00", "failed", 3),
        ("05 03:00", "succeeded", 0),
    ]
    assert "Deleted 12 files" in reader.follow("What you see")

    reader.node.close()
    assert "Deleted 7 files" in cron_runs("echo Deleted 7 files")
    reader.assert_all_typed()
