"""The `command` action."""

import os
import shutil
import time
from functools import lru_cache

from duly.actions import posix
from duly.actions.answers import Answers
from duly.actions.command_files import CommandFiles
from duly.actions.environment import Inherited, run_variables
from duly.actions.guard import Guard
from duly.actions.process import JobProcess
from duly.actions.scope import Scope
from duly.actions.shell import through_variables
from duly.model.outcome import Outcome


def run_command(
    command: str | tuple[str, ...], scope: Scope, guard: Guard, inherited: Inherited, kill_after: float
) -> Outcome:
    answers = Answers(scope)
    account = posix.account(scope.user) if scope.user else None
    mark = guard.new_mark()
    files = CommandFiles(answers, guard.scratch(), mark, account)
    try:
        own = {name: scope.resolve(value) for name, value in scope.env.items()}
        if isinstance(command, str):
            text, secrets = through_variables(command, scope.resolve)
            argv = [own.get("SHELL") or "/bin/sh", "-c", text]
            own |= secrets
        else:
            argv = [scope.resolve(word) for word in command]
        folder = scope.working_folder()
        variables = (account.variables if account else {}) | {"PWD": folder} | own | run_variables(scope)
        environment = inherited.plus(variables | files.prepare())
        process = JobProcess(
            argv,
            environment,
            guard,
            mark,
            stdin=None if scope.stdin is None else scope.resolve(scope.stdin).encode(errors="surrogateescape"),
            cwd=folder,
            executable=None if account else _program(argv[0], environment.get(b"PATH", b""), int(time.monotonic())),
            **(account.switch if account else {}),
        )
        try:
            halt = process.follow(answers, kill_after, on_sample=files.read_metrics)
        finally:
            process.close()
        return _outcome(process.exit, halt, answers, files)
    finally:
        files.remove()


@lru_cache(maxsize=256)
def _program(name: str, path: bytes, second: int) -> str | None:
    """Saves a burst of commands their search, for a second. None leaves it to the spawn, which knows the `cwd`."""
    if "/" in name or not all(folder.startswith(b"/") for folder in path.split(b":")):
        return None
    return shutil.which(name, path=os.fsdecode(path))


def _outcome(ending: posix.Exit | None, halt: str | None, answers: Answers, files: CommandFiles) -> Outcome:
    scope = answers.scope
    last_words = answers.flush()
    files.read_metrics(final=True)
    try:
        result, fault = files.result(), None
    except ValueError as error:
        result, fault = None, error
    if ending:
        answers.use(ending.peak_memory, ending.cpu_time)
    if halt or not ending:
        return scope.halt_outcome()
    if ending.code:
        message = ending.describe() + (f": {last_words}" if last_words else "")
        outcome = scope.failed("exit_code" if ending.code > 0 else "crashed", message, ending.code)
        outcome.result = result
        return outcome
    if fault:
        return scope.failed("bad_result", f"the result in DULY_OUTPUT_FILE {fault}", 0)
    return Outcome(exit_code=0, result=result)
