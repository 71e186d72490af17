"""No container runs here. A stand-in for `docker` records its calls, and does what the file `job.sh` says."""

from tests.support.waiting import wait_for

DOCKER = """#!/bin/sh
echo "$*" >> calls
case $1 in
    run) . ./job.sh ;;
    rm) exit 1 ;;
esac
"""
RUN = (
    "run --rm --init --name duly-render --memory 2g --env DULY_BUSINESS_DATE --env API_KEY "
    "registry.example.com/render:1.4"
)


def test_output_exit_codes_and_a_cancel_pass_between_duly_and_docker(read):
    reader = read("recipes/container-job.md")
    reader.add_program("docker", DOCKER)
    reader.set_clock("2027-01-04 12:00")
    reader.env["RENDER_API_KEY"] = "very-secret"
    job, calls = reader.folder / "job.sh", reader.folder / "calls"

    job.write_text('echo "Rendering $DULY_BUSINESS_DATE with $API_KEY"')
    assert "Rendering 2027-01-04 with ***" in reader.follow("Try it")
    assert calls.read_text().splitlines() == ["rm --force duly-render", RUN]
    store = reader.store()

    job.write_text("exit 3")
    reader.type("duly run render --wait", status=1)
    assert (store.show_run(2).exit_code, store.show_run(2).attempt) == (3, 1)

    job.write_text("exit 125")
    reader.type("duly run render")
    wait_for(lambda: (run := store.show_run(3)).attempt == 1 and run.state == "queued", "the wait for a retry")

    job.write_text("touch started; exec sleep 600")
    reader.set_clock("2027-01-04 12:05")
    wait_for((reader.folder / "started").exists)
    reader.type("duly cancel 3")
    wait_for(lambda: store.show_run(3).state == "cancelled")
    assert calls.read_text().splitlines()[-2:] == [RUN, "stop -t 5 duly-render"]
    reader.assert_all_typed()
