"""The `command` action: start a process, wait for it, and turn its exit into an Outcome."""

import errno
import os
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from duly.errors import BadValue
from duly.execution.actions.command.files import CommandFiles
from duly.execution.actions.command.pipefail import shell_words
from duly.execution.actions.command.shell import secrets_as_variables
from duly.execution.process import posix
from duly.execution.process.environment import InheritedEnvironment, run_variables
from duly.execution.process.open_files import OPEN_FILES
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.execution.process.scripts import why_command_failed, why_not_runnable
from duly.execution.scope import Scope
from duly.model.actions.spec import Command
from duly.model.runs.outcome import Outcome


def run_command(
    command: Command,
    scope: Scope,
    reaper: OrphanReaper,
    inherited: InheritedEnvironment,
    kill_after: float,
    keep_waiting: Callable[[], bool],
) -> Outcome:
    handler = ChildRequestHandler(scope)
    account = scope.access.account_for(scope.user)
    mark = reaper.new_mark()
    files = CommandFiles(handler, reaper.scratch(), mark, account)
    try:
        own = {name: scope.resolve(value) for name, value in scope.env.items()}
        if isinstance(command, str):
            text, secrets = secrets_as_variables(command, scope.resolve)
            argv = [*shell_words(own.get("SHELL"), pipefail=scope.pipefail), text]
            own |= secrets
        else:
            argv = [scope.resolve(word) for word in command]
        folder = _starting_folder(scope, own.get("HOME") or (account.variables["HOME"] if account else "~"))
        variables = {"PWD": folder} | own | run_variables(scope)
        environment = inherited.for_account(account, variables | files.prepare())
        stdin = None if scope.stdin is None else scope.resolve(scope.stdin).encode(errors="surrogateescape")
        options: dict[str, Any] = {"account": account}
        if not account:
            options["executable"] = _find_program(argv[0], environment.get(b"PATH", b""), int(time.monotonic()))
        search_path = os.fsdecode(environment.get(b"PATH", b""))
        try:
            with OPEN_FILES.starting(keep_waiting) as file_limit:
                process = JobProcess(argv, environment, reaper, mark, file_limit, stdin=stdin, cwd=folder, **options)
        except OSError as error:
            why = scope.access.call(why_not_runnable, argv[0], folder, search_path)
            if not why and error.errno == errno.ENOEXEC:
                why = f"{argv[0]} cannot be executed on this machine. A script needs a first line such as #!/bin/sh"
            if why and error.errno in (errno.ENOENT, errno.ENOEXEC):
                raise BadValue(why) from None
            raise
        with closing(process):
            halt = process.follow(handler, kill_after, on_sample=files.read_metrics)
        if process.exit:
            scope.attempt.measure({"cpu_time": process.exit.cpu_time}, process.exit.peak_memory, live=False)
        outcome = exit_outcome(None if halt else process.exit, handler, files)
        if outcome.reason == "exit_code" and (
            why := scope.access.call(why_command_failed, command, outcome.exit_code or 0, folder, search_path)
        ):
            outcome.message = f"{outcome.message} ({scope.attempt.one_line(why)})"
        return outcome
    finally:
        files.remove()


def _starting_folder(scope: Scope, home: str) -> str:
    """Return the working folder. As under cron, a missing home folder stops no job: `nobody` has none."""
    folder = scope.working_folder()
    if scope.cwd and folder == scope.path(home) and not Path(folder).is_dir():
        scope.log("warning", f"The home folder {folder} does not exist, so the command starts in /")
        return "/"
    return folder


@lru_cache(maxsize=256)
def _find_program(name: str, path: bytes, second: int) -> str | None:
    """Search PATH, cached for a second to speed up a burst. None leaves it to the spawn, which knows the `cwd`."""
    if "/" in name or not all(folder.startswith(b"/") for folder in path.split(b":")):
        return None
    return shutil.which(name, path=os.fsdecode(path))


def exit_outcome(status: posix.Exit | None, handler: ChildRequestHandler, files: CommandFiles) -> Outcome:
    """Return the outcome of a command that has ended. It has no `status` if it was stopped."""
    scope = handler.scope
    last_line = handler.flush()
    files.read_metrics(final=True)
    try:
        result, result_error = files.result(), None
    except ValueError as error:
        result, result_error = None, error
    if not status:
        return scope.halt_outcome()
    if status.code or 0 in scope.exit_codes:
        message = scope.attempt.one_line(status.describe() + (f": {last_line}" if last_line else ""))
        reason = None if status.code == 0 else "exit_code" if status.code > 0 else "crashed"
        outcome = handler.exited(Outcome("failed" if reason else "succeeded", reason, message, status.code, result))
    else:
        outcome = Outcome(exit_code=0, result=result)
    if result_error and outcome.state == "succeeded":
        return scope.failed("bad_result", f"the result in DULY_OUTPUT_FILE {result_error}", status.code)
    return outcome
