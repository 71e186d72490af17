"""Splits a script into statements, and finds their `:names` outside quotes and comments.

SQLAlchemy's `text` cannot find the names: it takes the colon in ' :30' for one, and misses `:day::date`.
"""

import re
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.blocks import Blocks
from duly.execution.actions.sql.tokens import MYSQL, Token, tokenize

_NAME = re.compile(r"(?<![\w:\])]):([^\W\d]\w*)")
_DELIMITER = re.compile(r"DELIMITER[ \t]+(\S+)[^\n]*", re.IGNORECASE)
_SQL_MODE = re.compile(r"\bsql_mode\s*:?=", re.IGNORECASE)
_STANDARD_STRINGS = re.compile(r"\bstandard_conforming_strings\s*(?:=|to)\s*'?(\w+)", re.IGNORECASE)


class Placeholder(NamedTuple):
    """A `:name`, at its offset in the statement's source."""

    offset: int
    name: str


@dataclass(slots=True)
class Statement:
    """One SQL statement, with the line that it starts on and the `:names` that it uses."""

    line: int = 0
    source: str = ""
    """As it is written, with its comments."""
    words: list[str] = field(default_factory=list)
    """The first few, in upper case."""
    placeholders: list[Placeholder] = field(default_factory=list)

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.placeholders}

    @property
    def text(self) -> str:
        """For SQLAlchemy's `text`: every colon that starts no name is escaped."""
        pieces, done = [], 0
        for offset, name in self.placeholders:
            pieces += [self.source[done:offset].replace(":", "\\:"), f":{name}"]
            done = offset + 1 + len(name)
        return "".join([*pieces, self.source[done:].replace(":", "\\:")]).strip()

    def with_literals(self, literal: Callable[[Placeholder], str | None]) -> "Statement":
        """Return the statement with SQL in place of its names. Those for which `literal` gives None stay."""
        result, done = Statement(self.line, "", self.words), 0
        for each in self.placeholders:
            result.source += self.source[done : each.offset]
            if (sql := literal(each)) is None:
                result.placeholders.append(Placeholder(len(result.source), each.name))
            result.source += f":{each.name}" if sql is None else f" {sql}"  # the space keeps 1-:n from a comment
            done = each.offset + 1 + len(each.name)
        result.source += self.source[done:]
        return result


def split(sql: str, dialect: str, backslash_escapes: bool | None = None) -> Iterator[Statement]:
    """Yield the statements of a script. `backslash_escapes` is the server's setting, if it is not the dialect's."""
    return _Splitter(sql, dialect, backslash_escapes).statements()


def one_query(sql: str, dialect: str, backslash_escapes: bool | None = None) -> Statement:
    statements = list(split(sql, dialect, backslash_escapes))
    if len(statements) != 1:
        raise ActionFailed(f"a query is one statement, and this text has {len(statements)}", "sql")
    return statements[0]


class _Splitter:
    def __init__(self, sql: str, dialect: str, backslash_escapes: bool | None) -> None:
        self._sql, self._dialect, self._escapes = sql, dialect, backslash_escapes
        self._delimiter = ";"
        self._start, self._line = 0, 1
        self._tokens = tokenize(sql, 0, dialect, backslash_escapes)
        self._ahead: deque[Token] = deque()

    def statements(self) -> Iterator[Statement]:
        while self._start < len(self._sql):
            statement = self._next_statement()
            if statement.line:
                yield statement
                if statement.verb == "SET" and (escapes := self._escapes_after(statement)) != self._escapes:
                    self._escapes, self._ahead = escapes, deque()
                    self._tokens = tokenize(self._sql, self._start, self._dialect, escapes)

    def _next_statement(self) -> Statement:
        sql, statement, blocks = self._sql, Statement(), Blocks(self._dialect)
        while token := self._next_token():
            if not statement.line and self._dialect in MYSQL and (command := _DELIMITER.match(sql, token.start)):
                self._delimiter = command[1]
                return self._cut(statement, token.start, command.end())
            end = self._delimiter_in(token)
            if end is not None and (self._delimiter != ";" or self._is_complete(blocks, token)):
                if end > token.start:  # as in END$$
                    self._add(statement, Token(token.start, end, sql[token.start : end].upper()))
                return self._cut(statement, end, end + len(self._delimiter))
            self._add(statement, token)
            blocks.add(token.text, statement.words, [*(each.text for each in self._ahead), "", ""])
        return self._cut(statement, len(sql), len(sql))

    def _next_token(self) -> Token | None:
        """Return the next token. It looks two ahead, but not past a semicolon, after which quoting may change."""
        while True:
            while len(self._ahead) < 3 and not (self._ahead and self._ahead[-1].text == ";"):
                if (token := next(self._tokens, None)) is None:
                    break
                self._ahead.append(token)
            if not self._ahead:
                return None
            token = self._ahead.popleft()
            if token.end > self._start:
                cut = max(0, self._start - token.start)
                return Token(token.start + cut, token.end, token.text[cut:])

    def _delimiter_in(self, token: Token) -> int | None:
        found = self._sql.find(self._delimiter, token.start, token.end + len(self._delimiter) - 1)
        return found if token.text and found >= 0 else None

    def _is_complete(self, blocks: Blocks, semicolon: Token) -> bool:
        if self._dialect == "sqlite":
            return sqlite3.complete_statement(self._sql[self._start : semicolon.end].replace("\0", " "))
        return blocks.are_closed

    def _add(self, statement: Statement, token: Token) -> None:
        statement.line = statement.line or self._line + self._sql.count("\n", self._start, token.start)
        if len(statement.words) < 6 and token.text.isidentifier():
            statement.words.append(token.text)
        if token.text == ":" and (found := _NAME.match(self._sql, token.start)):
            statement.placeholders.append(Placeholder(token.start - self._start, found[1]))

    def _cut(self, statement: Statement, end: int, following: int) -> Statement:
        statement.source = self._sql[self._start : end]
        self._line += self._sql.count("\n", self._start, following)
        self._start = following
        return statement

    def _escapes_after(self, setting: Statement) -> bool | None:
        """Return whether a backslash escapes in strings once this SET has run."""
        if self._dialect in MYSQL and _SQL_MODE.search(setting.source):
            if "NO_BACKSLASH_ESCAPES" in setting.source.upper():
                return False
            return self._escapes if "@@" in setting.source.partition("=")[2] else None
        if self._dialect == "postgresql" and (found := _STANDARD_STRINGS.search(setting.source)):
            return found[1].lower() in ("off", "false") or None
        return self._escapes
