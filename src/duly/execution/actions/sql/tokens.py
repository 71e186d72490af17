"""Tokenizes SQL with sqlglot, which knows each dialect's comments and quotes."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sqlglot import Dialect, Tokenizer, TokenType
from sqlglot.errors import TokenError

from duly.execution.actions.errors import ActionFailed

MYSQL = ("mysql", "mariadb")
_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_OPENER = re.compile(r"['\"`\[]|/\*|\$\w*\$")


class Token(NamedTuple):
    start: int
    end: int
    text: str
    """A word in upper case, a number or a sign. Empty for anything in quotes."""


@cache
def _tokenizer(dialect: str, backslash_escapes: bool | None) -> tuple[type[Tokenizer], Dialect]:
    known = (Dialect.get(_SQLGLOT_NAMES.get(dialect, dialect)) or Dialect)()
    # With no keywords, each word is a token. With no commands, the rest of a CALL is not taken for one string.
    settings: dict[str, object] = {"KEYWORDS": {}, "COMMANDS": set()}
    if dialect in MYSQL:  # the server runs what these comments hold
        settings["KEYWORDS"] = dict.fromkeys(("/*!", "/*M!"), TokenType.HINT)
    if backslash_escapes is not None:
        quotes = [each for each in known.tokenizer_class.STRING_ESCAPES if each != "\\"]
        settings["STRING_ESCAPES"] = quotes + ["\\"] * backslash_escapes
    return type("ScriptTokenizer", (known.tokenizer_class,), settings), known


def tokenize(sql: str, start: int, dialect: str, backslash_escapes: bool | None) -> Iterator[Token]:
    """Yield the tokens from `start` on. A quote that is never closed raises only after those before it."""
    kind, known = _tokenizer(dialect, backslash_escapes)
    tokenizer, is_whole, end = kind(known), True, start
    try:
        tokenizer.tokenize(sql[start:] + "\n")
    except TokenError:
        is_whole = False
    for token in tokenizer.tokens:
        end = start + token.end + 1
        written = sql[start + token.start : end]
        is_quoted = written.upper() != token.text.upper()
        yield Token(start + token.start, end, "" if is_quoted else written.upper())
    if not is_whole:
        opener = _OPENER.search(sql, end)
        line = sql.count("\n", 0, opener.start() if opener else end) + 1
        what = opener[0] if opener else "quote"
        raise ActionFailed(
            f"the {what} on line {line} of the SQL is never closed, or what it holds is not valid", "sql"
        )
