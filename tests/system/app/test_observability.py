"""What Sentry and OpenTelemetry see, with their real SDKs. Both are global to a process, so each test has its own."""

import json

import pytest

from tests.support.user_programs import lines, python, write

pytestmark = pytest.mark.slow

SENTRY = """
    import json, logging, os, sentry_sdk
    from sentry_sdk.integrations.logging import LoggingIntegration

    class ToFile(sentry_sdk.Transport):
        def capture_envelope(self, envelope):
            if event := envelope.get_event():
                with open("events", "a") as file:
                    print(json.dumps(event, default=str), file=file)

    def start():
        own = [LoggingIntegration(event_level=logging.ERROR)] if os.environ["LOGS_TOO"] else []
        sentry_sdk.init(dsn="http://key@127.0.0.1:1/1", transport=ToFile, integrations=own)
"""
FAILING = """
    class Bounced(Exception): ...

    def send(key=None):
        try:
            {}["address"]
        except KeyError as error:
            raise Bounced(f"no mailbox for {key}") from error
"""
TRACING = """
    import os
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    tracer = trace.get_tracer("app")

    def start():
        exporter = ConsoleSpanExporter(out=open("spans", "a"), formatter=lambda span: span.to_json(None) + "\\n")
        trace.set_tracer_provider(TracerProvider())
        trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))

    def work(fails=False):
        with tracer.start_as_current_span("query"):
            pass
        if fails:
            raise OSError("no route")
"""


def read(path):
    return [json.loads(line) for line in lines(path)]


@pytest.mark.parametrize(
    ("isolation", "where", "logs_too"),
    [
        ("thread", "program", ""),
        ("thread", "program", "1"),
        ("process", "program", "1"),
        ("process", "both", ""),
        ("process", "child", ""),
    ],
)
def test_sentry_gets_a_failure_once_with_its_traceback_wherever_it_was_set_up(tmp_path, isolation, where, logs_too):
    program = f"""
        import duly, failing, tracker

        if __name__ == "__main__":
            scheduler = duly.Scheduler("sqlite://")
            if {where != "child"}:
                tracker.start()
            keys = {{"setup": "tracker:start"}} if {where != "program"} else {{}}
            scheduler.task(failing.send, isolation={isolation!r}, **keys)
            run = scheduler.wait(scheduler.run("send").id)
            print(sum("Traceback" in line.text for line in scheduler.logs(run=run.id)))
    """
    write(tmp_path / "tracker.py", SENTRY)
    write(tmp_path / "failing.py", FAILING)
    assert python(tmp_path, write(tmp_path / "main.py", program), LOGS_TOO=logs_too) == "2\n"  # the cause's and its own
    (event,) = read(tmp_path / "events")
    cause, error = event["exception"]["values"]
    assert (event["level"], event["tags"]["duly_task"]) == ("error", "send")
    assert (cause["type"], error["module"], error["type"]) == ("KeyError", "failing", "Bounced")
    frame = error["stacktrace"]["frames"][-1]
    assert (error["value"], frame["function"]) == ("no mailbox for None", "send")
    assert frame["context_line"].strip().startswith("raise Bounced(")


@pytest.mark.parametrize("isolation", ["thread", "process"])
def test_the_programs_log_gets_no_secret_from_an_exception(tmp_path, isolation):
    program = f"""
        import logging, sys
        import duly, failing

        logging.basicConfig(stream=sys.stdout)
        scheduler = duly.Scheduler("sqlite://")
        scheduler.task(failing.send, isolation={isolation!r}, params={{"key": "${{env:KEY}}"}})
        scheduler.wait(scheduler.run("send").id)
    """
    write(tmp_path / "failing.py", FAILING)
    said = python(tmp_path, write(tmp_path / "main.py", program), KEY="opensesame")
    assert "ERROR:duly.job:Run 1 of send failed in attempt 1: Bounced: no mailbox for ***\n" in said
    assert said.endswith("failing.Bounced: no mailbox for ***\n")
    assert "opensesame" not in said


@pytest.mark.parametrize("isolation", ["thread", "process"])
def test_each_attempt_is_a_span_with_a_link_to_the_request_and_the_jobs_spans_below_it(tmp_path, isolation):
    program = f"""
        import duly, traced

        if __name__ == "__main__":
            traced.start()
            scheduler = duly.Scheduler("sqlite://")
            keys = {{"setup": "traced:start"}} if {isolation == "process"} else {{}}
            scheduler.task(traced.work, isolation={isolation!r}, retries={{"count": 1, "delay": "0.01s"}}, **keys)
            with traced.tracer.start_as_current_span("request"):
                run = scheduler.run("work", params={{"fails": True}})
            scheduler.wait(run.id)
    """
    write(tmp_path / "traced.py", TRACING)
    python(tmp_path, write(tmp_path / "main.py", program))
    request, *spans = read(tmp_path / "spans")
    assert [span["name"] for span in spans] == ["query", "run work"] * 2
    for number, (query, attempt) in enumerate(zip(spans[::2], spans[1::2], strict=True), 1):
        assert query["parent_id"] == attempt["context"]["span_id"]
        assert [link["context"] for link in attempt["links"]] == [request["context"]]
        assert (attempt["parent_id"], attempt["attributes"]["duly.run.attempt"]) == (None, number)
        assert attempt["status"] == {"status_code": "ERROR", "description": "OSError: no route"}
        assert [event["attributes"]["exception.type"] for event in attempt["events"]] == ["OSError"]


def test_where_only_the_child_has_an_sdk_the_span_begins_there(tmp_path):
    write(tmp_path / "traced.py", TRACING)
    program = """
        import sys, duly

        scheduler = duly.Scheduler("sqlite://")
        scheduler.define({"tasks": {"work": {"python": "traced:work", "setup": "traced:start"}}})
        scheduler.wait(scheduler.run("work").id)
        print("opentelemetry" in sys.modules)
    """
    assert python(tmp_path, write(tmp_path / "main.py", program)) == "False\n"
    query, attempt = read(tmp_path / "spans")
    assert (attempt["name"], attempt["context"]["span_id"]) == ("run work", query["parent_id"])


def test_a_skip_and_an_exit_code_that_is_no_failure_reach_neither_as_an_error(tmp_path):
    write(tmp_path / "tracker.py", SENTRY)
    write(tmp_path / "traced.py", TRACING)
    jobs = """
        import sys, duly, traced, tracker

        def start():
            tracker.start()
            traced.start()

        def work(code):
            if code:
                sys.exit(code)
            raise duly.Skip("no files")
    """
    write(tmp_path / "jobs.py", jobs)
    program = """
        import duly

        scheduler = duly.Scheduler("sqlite://")
        work = {"python": "jobs:work", "setup": "jobs:start", "exit_codes": {24: "warning"}}
        scheduler.define({"tasks": {"work": work}})
        for code in 0, 24, 1:
            print(scheduler.wait(scheduler.run("work", params={"code": code}).id).state)
    """
    assert python(tmp_path, write(tmp_path / "main.py", program), LOGS_TOO="") == "skipped\nsucceeded\nfailed\n"
    assert [event["exception"]["values"][0]["value"] for event in read(tmp_path / "events")] == ["1"]
    assert [span["status"]["status_code"] for span in read(tmp_path / "spans")][:2] == ["UNSET", "UNSET"]


@pytest.mark.parametrize("isolation", ["thread", "loop", "process"])
def test_a_sentry_event_has_no_secret_and_nothing_of_an_earlier_run(tmp_path, isolation):
    jobs = """
        import sentry_sdk

        async def log_in(password, user=None):
            if user:
                sentry_sdk.set_user({"id": user})
            encoded = password.encode().hex()
            sentry_sdk.add_breadcrumb(message=f"trying {password}")
            sentry_sdk.capture_exception(OSError(password))
            raise ValueError("refused")
    """
    program = f"""
        import asyncio, duly, jobs, tracker

        async def main():
            scheduler = duly.Scheduler("sqlite://", concurrency=1)
            keys = {{"setup": "tracker:start", "params": {{"password": "${{env:KEY}}"}}}}
            scheduler.task(jobs.log_in, isolation={isolation!r}, **keys)
            async with scheduler:
                for user in "ann", None:
                    await asyncio.to_thread(scheduler.wait, scheduler.run("log_in", params={{"user": user}}).id)

        if __name__ == "__main__":
            asyncio.run(main())
    """
    write(tmp_path / "tracker.py", SENTRY)
    write(tmp_path / "jobs.py", jobs)
    python(tmp_path, write(tmp_path / "main.py", program), LOGS_TOO="1", KEY="opensesame")
    events = read(tmp_path / "events")
    assert [event["exception"]["values"][-1]["value"] for event in events] == ["***", "refused"] * 2
    assert [event.get("user", {}).get("id") for event in events] == ["ann", "ann", None, None]
    text = json.dumps(events)
    assert ("trying ***" in text, "opensesame" in text, b"opensesame".hex() in text) == (True, False, False)
