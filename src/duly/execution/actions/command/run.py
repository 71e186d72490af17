"""Secrets in shell text. Each goes through a variable, quoted to suit its place, so no value is ever read as code.

The `command` action.
"""

import os
import re
import shutil
import time
from collections.abc import Callable
from functools import lru_cache

from duly.errors import BadValue
from duly.execution.actions.command.files import CommandFiles
from duly.execution.process import posix
from duly.execution.process.environment import Inherited, run_variables
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.execution.scope import Scope
from duly.model.runs.outcome import Outcome
from duly.model.secrets import REFERENCE

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(\\?)(['\"]?)([\w.-]+)\2")
_QUOTED = {"'": "'\"${{{}}}\"'", '"': "${{{}}}", "<": "${{{}}}"}
_OPENERS = {"'": "'", '"': '"', "(": ")", "`": "`"}


def through_variables(text: str, resolve: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    """The text with a variable for each reference, and the values of those variables."""
    variables: dict[str, str] = {}
    places = _places(text) if "${" in text else ""

    def stand_in(found: re.Match[str]) -> str:
        place = places[found.start()]
        if not found[1]:
            return "${"
        if place in "#\\":
            return found[0]
        if place == "!":
            raise BadValue(f"{found[0]} stands in a quoted here-document. Take the quotes off its delimiter")
        name = f"DULY_SECRET_{len(variables) + 1}"
        variables[name] = resolve(found[0])
        return _QUOTED.get(place, '"${{{}}}"').format(name)

    return (REFERENCE.sub(stand_in, text) if places else text), variables


def _places(text: str) -> str:
    """For each character, what it stands in.

    That is a quote, `#` for a comment, a backslash if it is escaped, `<` for a here-document and `!` for a quoted one.
    """
    places: list[str] = []
    closers = [" "]
    documents: list[re.Match[str]] = []
    while (at := len(places)) < len(text):
        character, closer = text[at], closers[-1]
        places.append(closer)
        if closer == "'":
            if character == "'":
                closers.pop()
        elif character == "\\":
            places.append("\\")
        elif character == closer != " ":
            closers.pop()
        elif closer == '"':
            if character == "`" or (character == "(" and text[at - 1] == "$"):
                closers.append(_OPENERS[character])
        elif character in _OPENERS:
            closers.append(_OPENERS[character])
        elif character == "#" and text[at - 1 : at] in " \t\n;&|(":
            places.extend("#" * (_line_end(text, at) - at - 1))
        elif text[at - 1 : at] != "<" and (found := _HERE_DOCUMENT.match(text, at)):
            documents.append(found)
        elif character == "\n":
            for found in documents:
                last = re.compile(rf"^\t*{re.escape(found[3])}$", re.MULTILINE).search(text, len(places))
                if last:  # otherwise it was a shift, as in $((1 << 2))
                    places.extend(("!" if found[1] or found[2] else "<") * (last.end() - len(places)))
            documents.clear()
    return "".join(places)


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end


def run_command(
    command: str | tuple[str, ...], scope: Scope, guard: OrphanReaper, inherited: Inherited, kill_after: float
) -> Outcome:
    answers = ChildRequestHandler(scope)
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


def _outcome(ending: posix.Exit | None, halt: str | None, answers: ChildRequestHandler, files: CommandFiles) -> Outcome:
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
