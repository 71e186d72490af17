"""Tokenizes SQL with sqlglot, which knows each dialect's comments and quotes."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sqlglot import Dialect, Tokenizer, TokenType
from sqlglot.errors import TokenError

from duly.execution.actions.errors import ActionFailed

MYSQL = ("mysql", "mariadb")
BLOCK_SIZE = 65_536
"""How much is tokenized at once. The tokens of a whole dump would take some 75 times its size."""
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
    size = BLOCK_SIZE
    while True:
        tokens, is_whole = _tokenize_block(sql, start, start + size, dialect, backslash_escapes)
        if start + size >= len(sql):
            break
        while tokens and tokens[-1].text not in (",", ";"):  # the rest may have been cut short
            tokens.pop()
        yield from tokens
        start, size = (tokens[-1].end, BLOCK_SIZE) if tokens else (start, 2 * size)
    yield from tokens
    if not is_whole:
        end = tokens[-1].end if tokens else start
        opener = _OPENER.search(sql, end)
        line = sql.count("\n", 0, opener.start() if opener else end) + 1
        what = opener[0] if opener else "quote"
        raise ActionFailed(
            f"the {what} on line {line} of the SQL is never closed, or what it holds is not valid", "sql"
        )


def _tokenize_block(
    sql: str, start: int, end: int, dialect: str, backslash_escapes: bool | None
) -> tuple[list[Token], bool]:
    """Return the tokens up to the first error, and whether there was none."""
    kind, known = _tokenizer(dialect, backslash_escapes)
    tokenizer, is_whole, block = kind(known), True, sql[start:end]
    try:
        tokenizer.tokenize(block + "\n")
    except TokenError:
        is_whole = False
    tokens = []
    for token in tokenizer.tokens:
        written = block[token.start : token.end + 1].upper()
        is_quoted = written != token.text.upper()
        tokens.append(Token(start + token.start, start + token.end + 1, "" if is_quoted else written))
    return tokens, is_whole
