"""Runs the client for one remote command, stops the command if it must, and turns what came back into an Outcome."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from duly.errors import BadValue
from duly.execution.actions.command.files import CommandFiles
from duly.execution.actions.command.pipefail import PIPEFAIL_SHELLS
from duly.execution.actions.command.run import exit_outcome
from duly.execution.actions.command.shell import secrets_as_variables
from duly.execution.actions.ssh.client import CLIENT_ERROR, CONFIG_ERROR, Target, client_arguments, target_of, with_hint
from duly.execution.actions.ssh.script import RemoteJob
from duly.execution.actions.ssh.session import Session
from duly.execution.process import posix
from duly.execution.process.environment import InheritedEnvironment, run_variables
from duly.execution.process.open_files import OPEN_FILES
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.execution.scope import Scope
from duly.model.actions.ssh import SshSpec
from duly.model.runs.outcome import LARGEST_RESULT, Outcome
from duly.timing.instants import SECOND
from duly.timing.text import listed

_MAX_METRICS = 2**20
# One byte more than may be kept, so that too much is noticed.
_FETCHED = {"DULY_OUTPUT_FILE": 4 * LARGEST_RESULT + 1, "DULY_METRICS_FILE": _MAX_METRICS + 1}
_TIME_TO_KILL = 10.0
"""What the far side may take, after `kill_after`, to kill what is left and report."""
_TIME_TO_EXIT = 0.5


def run_ssh(
    spec: SshSpec,
    scope: Scope,
    reaper: OrphanReaper,
    inherited: InheritedEnvironment,
    kill_after: float,
    keep_waiting: Callable[[], bool],
) -> Outcome:
    target, handler, mark = target_of(spec, scope), ChildRequestHandler(scope), reaper.new_mark()
    account = scope.access.account_for(scope.user)
    files = CommandFiles(handler, reaper.scratch(), mark, None)
    try:
        paths = files.prepare()
        job = _remote_job(spec, scope, paths, kill_after)
        session = Session(job, handler.on_output)
        argv, environment = client_arguments(spec, target), inherited.for_account(account, {})
        options: dict[str, Any] = {"stdin": session.input(), "cwd": scope.task.folder, "account": account}
        try:
            with OPEN_FILES.starting(keep_waiting) as file_limit:
                process = JobProcess(argv, environment, reaper, mark, file_limit, **options)
        except FileNotFoundError as error:
            if error.filename != argv[0]:
                raise
            raise BadValue("the worker has no ssh on its PATH. Install OpenSSH's client") from None
        with closing(process), closing(session):
            was_halted = _follow(process, session, scope, kill_after)
            client = process.exit
        session.flush()
        if "no_files" in session.reports:
            unset = "so DULY_OUTPUT_FILE and the other files are not set"
            scope.log("warning", f"Nothing can be written to {session.reports['no_files']} on {target}, {unset}")
        if "exited" not in session.reports:
            return _without_exit(session, job, target, handler, client, was_halted)
        _keep_files(session, paths, scope)
        outcome = exit_outcome(posix.Exit(int(session.reports["exited"]), 0, None), handler, files)
        if outcome.state == "succeeded" and (name := session.reports.get("unreadable")):
            return scope.failed("bad_result", f"{name} cannot be read on {target}. That needs the program od", 0)
        return outcome
    finally:
        files.remove()


def _remote_job(spec: SshSpec, scope: Scope, paths: dict[str, str], kill_after: float) -> RemoteJob:
    variables = {name: scope.resolve(value) for name, value in scope.env.items()}
    command: str | list[str]
    if isinstance(spec.command, str):
        command, secrets = secrets_as_variables(spec.command, scope.resolve)
        variables |= secrets
    else:
        command = [scope.resolve(word) for word in spec.command]  # only `$${`: a list holds no reference
    return RemoteJob(
        command=command,
        variables=variables | run_variables(scope),
        cwd=scope.cwd and scope.resolve(scope.cwd),
        stdin=scope.resolve(scope.stdin or ""),
        pipefail=scope.pipefail,
        inputs={name: Path(path).read_text("ascii") for name, path in paths.items() if name not in _FETCHED},
        outputs=_FETCHED,
        kill_after=kill_after,
        max_silence=spec.max_silence.total_seconds(),
    )


def _follow(process: JobProcess, session: Session, scope: Scope, kill_after: float) -> bool:
    """Read output until the command has ended or is given up. Returns whether it had to be stopped."""
    process.read_until(session, lambda: session.has_ended or bool(scope.halted()))
    was_halted = not (session.has_ended or process.exit)
    session.close()
    if was_halted and session.is_connected:
        given_up = time.monotonic() + kill_after + _TIME_TO_KILL
        process.read_until(session, lambda: session.has_ended or time.monotonic() > given_up)
    if session.has_ended:  # the client stays if a process in the background holds the output open
        given_up = time.monotonic() + _TIME_TO_EXIT
        process.read_until(session, lambda: time.monotonic() > given_up)
    return was_halted


def _keep_files(session: Session, paths: dict[str, str], scope: Scope) -> None:
    """Put the files that the command wrote where a local command would have left them."""
    for name, data in session.files.items():
        if name == "DULY_METRICS_FILE" and len(data) > _MAX_METRICS:
            scope.log("warning", f"Only the first {_MAX_METRICS // 2**20} MiB of {name} is read")
            del data[data.rfind(b"\n") + 1 :]
        Path(paths[name]).write_bytes(data)


def _without_exit(
    session: Session,
    job: RemoteJob,
    target: Target,
    handler: ChildRequestHandler,
    client: posix.Exit | None,
    was_halted: bool,
) -> Outcome:
    """Return the outcome of a command that did not start, was stopped, or was lost."""
    scope, last_line, reports = handler.scope, handler.flush().strip(), session.reports
    if not session.is_connected and not was_halted:
        cause = last_line or (client.describe() if client else "no answer")
        if client and client.code == CLIENT_ERROR:
            if CONFIG_ERROR.search(cause):
                return scope.failed("could_not_start", f"ssh refuses its 'options' or its config file: {cause}")
            return scope.failed("connection", f"cannot connect to {target}: {with_hint(cause)}")
        return scope.failed("could_not_start", f"{target} does not start /bin/sh for this account: {cause}")
    if "refused" in reports:
        return scope.failed("could_not_start", f"{target} {_refusal(reports['refused'], job)}")
    if was_halted:
        outcome = scope.halt_outcome()
    elif "stopped" in reports:
        outcome = scope.failed("connection_lost", f"{target} heard nothing from the worker, and stopped the command")
    else:
        cause = f" (last line: {last_line})" if last_line else ""
        outcome = scope.failed("connection_lost", f"the connection to {target} ended before the command did{cause}")
    remark = None
    if survivors := reports.get("stopped"):
        remark = f"These processes on {target} could not be ended, and may belong to another account: {survivors}"
    elif session.is_connected and "stopped" not in reports:
        longest = job.max_silence + job.kill_after
        outcome.retry_after = round(longest * SECOND)  # a retry must not run beside it
        remark = f"{target} has not confirmed the end. If the command still runs, it is ended in about {longest:.0f}s"
    if remark:
        scope.log("warning", remark)
        outcome.message = scope.attempt.one_line(f"{outcome.message}. {remark}" if outcome.message else remark)
    return outcome


def _refusal(what: str, job: RemoteJob) -> str:
    if what == "cwd":
        return f"has no folder {job.cwd} that this account may enter"
    shells = [shell] if (shell := job.variables.get("SHELL")) else PIPEFAIL_SHELLS
    return f"has no shell with pipefail: tried {listed(shells)}. Install one, or name it as SHELL in 'env'"
