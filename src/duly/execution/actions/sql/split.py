"""Split SQL text into statements, and find its `:names` outside quotes and comments.

SQLAlchemy's `text` takes the colon in ' :30' for a name and misses `:day::date`, and sqlparse takes the
backslash in 'C:\\' for an escape. So one scanner, which knows each dialect's quotes, does both jobs.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from duly.execution.actions.errors import ActionFailed

_STANDARD = r"'[^']*'|\"[^\"]*\""
_WITH_ESCAPES = r"'(?:[^'\\]|\\.|'')*+'"
_QUOTES = {
    "postgresql": rf"[eE]{_WITH_ESCAPES}|{_STANDARD}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
    "mysql": rf"{_WITH_ESCAPES}|\"(?:[^\"\\]|\\.)*+\"|`[^`]*`",
    "sqlite": rf"{_STANDARD}|`[^`]*`|\[[^\]]*\]",
    "mssql": rf"{_STANDARD}|\[[^\]]*\]",
}
_QUOTES["mariadb"] = _QUOTES["mysql"]
_COMMENT_MARK = re.compile(r"/\*|\*/")
_WITH_BODY = {"TRIGGER", "FUNCTION", "PROCEDURE"}
_ENDED_BY_NAME = {"IF", "LOOP", "WHILE", "REPEAT"}


@dataclass(slots=True)
class Statement:
    """One SQL statement, with the line that it starts on and the `:names` that it uses."""

    line: int = 0
    words: list[str] = field(default_factory=list)
    """The first few, in upper case."""
    names: set[str] = field(default_factory=set)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """For SQLAlchemy's `text`: every colon that starts no name is escaped."""
        return "".join(self.pieces).strip()

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""


@cache
def _token(dialect: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<blank>\s+|--[^\n]*|/\*)|(?P<quoted>{_QUOTES.get(dialect, _STANDARD)})|(?P<word>\w[\w$]*)"
        r"|(?P<name>(?<![\w:\])]):[^\W\d]\w*)|(?P<unclosed>['\"]|\$(?:[^\W\d]\w*)?\$)|(?P<other>.)",
        re.DOTALL,
    )


def _comment_end(sql: str, start: int, nests: bool) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += -1 if mark[0] == "*/" else nests
        if not depth:
            return mark.end()
    return -1


def _tokens(sql: str, dialect: str) -> Iterator[tuple[str | None, str, int]]:
    position, line = 0, 1
    while found := _token(dialect).match(sql, position):
        end = _comment_end(sql, found.end(), dialect == "postgresql") if found[0] == "/*" else found.end()
        if end < 0 or found.lastgroup == "unclosed":
            raise ActionFailed(f"the {found[0]} on line {line} of the SQL is never closed", "sql")
        text = sql[position:end]
        yield found.lastgroup, text, line
        position, line = end, line + text.count("\n")


def split(sql: str, dialect: str) -> Iterator[Statement]:
    """Yield the statements of a script. A semicolon in brackets or in a routine's body ends none."""
    statement, brackets, blocks, previous = Statement(), 0, 0, ""
    for kind, text, line in _tokens(sql, dialect):
        if text == ";" and brackets <= 0 and blocks <= 0:
            if statement.line:
                yield statement
            statement, brackets, blocks = Statement(), 0, 0
            continue
        if kind == "name":
            statement.names.add(text[1:])
        statement.pieces.append(text if kind == "name" else text.replace(":", "\\:"))
        if kind == "blank":
            continue
        statement.line = statement.line or line
        brackets += (text == "(") - (text == ")")
        word = text.upper()
        if kind == "word" and len(statement.words) < 6:
            statement.words.append(word)
        if statement.verb == "CREATE" and brackets == 0 and previous != "." and _WITH_BODY & set(statement.words):
            if previous == "END" and word in (*_ENDED_BY_NAME, "CASE"):
                blocks += word != "CASE"  # such an END closed nothing that was counted
            else:
                blocks += (word in ("BEGIN", "CASE")) - (word == "END")
        previous = word
    if statement.line:
        yield statement


def one_query(sql: str, dialect: str) -> Statement:
    statements = list(split(sql, dialect))
    if len(statements) != 1:
        raise ActionFailed(f"a query is one statement, and this text has {len(statements)}", "sql")
    return statements[0]
