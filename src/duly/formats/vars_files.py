"""Reads the variables that `--vars` and `--var` give."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duly.errors import InvalidDefinition, Problem
from duly.formats.document import Lines, Unreadable
from duly.formats.parsers import parse, read_file
from duly.formats.variables import GivenVariables, why_not_a_name
from duly.model.bundle import Source
from duly.model.validation.errors import located
from duly.timing.text import did_you_mean, shown

VarsFiles = str | Path | Sequence[str | Path]


def each_file(files: VarsFiles) -> Sequence[str | Path]:
    return [files] if isinstance(files, str | Path) else files


def given_variables(by_name: Mapping[str, Any] | None, files: VarsFiles = ()) -> GivenVariables:
    """Gather the variables, of which a later file's win. Raises InvalidDefinition with every problem."""
    given = GivenVariables(by_name=dict(by_name or {}))
    problems = [Problem(why) for name in given.by_name if (why := why_not_a_name(name))]
    for path in each_file(files):
        try:
            given.from_files |= (values := _read(Path(path), problems))
            given.empty_files += [] if values else [str(path)]
        except Unreadable as error:
            problems.append(Problem(str(error), file=str(path), line=error.line))
    if problems:
        raise InvalidDefinition(problems)
    return given


def unused_variables(given: GivenVariables) -> Iterator[Problem]:
    """Warn of empty files and of names that may be misspelt, which would leave a task file's own value in effect."""
    for file in given.empty_files:
        yield Problem("the file gives no variables, so the task files keep their own values", file=file)
    for name in given.by_name:
        if name not in given.wanted:
            yield Problem(f"No task file has the variable {name!r}.{did_you_mean(name, sorted(given.wanted))}")
    # A file may hold the variables of many task files, so only a near miss is named.
    if not_given := sorted(given.wanted - given.from_files.keys() - given.by_name.keys()):
        for name in [name for name in given.from_files if name not in given.wanted][:200]:
            if hint := did_you_mean(name, not_given):
                yield Problem(f"No task file has the variable {name!r}.{hint}")


def _read(path: Path, problems: list[Problem]) -> Mapping[str, Any]:
    document = parse(*read_file(path, "a file of variables"))
    source = Source("vars", str(path), line_of=Lines(document.find_outline))
    for keys, line, message in document.errors:
        problems.append(replace(located([(keys, message)], source)[0], line=line))
    values = {} if document.data is None else document.data
    if not isinstance(values, Mapping):
        raise Unreadable(f"this holds {shown(values)}. Write a line for each variable, such as 'db_host: localhost'")
    within: tuple[str, ...] = ()
    if values.keys() == {"vars"} and isinstance(values["vars"], Mapping | None):  # as a task file has them
        values, within = values["vars"] or {}, ("vars",)
    problems += located((((name,), why) for name in values if (why := why_not_a_name(name))), source, within)
    return values
