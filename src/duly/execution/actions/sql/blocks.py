"""Follows the blocks in a routine's body, within which a semicolon does not end the statement."""

from collections.abc import Sequence

from duly.execution.actions.sql.tokens import MYSQL

_ROUTINES = {"TRIGGER", "FUNCTION", "PROCEDURE", "EVENT"}
_OTHER_OBJECTS = {"TABLE", "VIEW", "INDEX"}
_LOOPS = {"LOOP", "WHILE", "REPEAT", "FOR"}
# BEGIN is not a reserved word in MySQL, so it may be a column.
_BEFORE_A_NAME = {".", ",", "@", "=", "<", ">", "SELECT", "SET", "WHERE", "AND", "OR", "BY", "AS", "DECLARE", "INTO"}
_AFTER_A_NAME = {".", ",", ";", "=", "<", ">", "FROM", "IS", "AS"}


class Blocks:
    """The open brackets and blocks of one statement. Give it each token in turn."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._brackets = 0
        self._open: list[str] = []
        self._condition: dict[int, str] = {}
        """By depth: the word whose THEN comes next.

        Only the THEN distinguishes an IF statement from the function IF.
        """
        self._has_body: bool | None = None
        self._previous = ""

    @property
    def are_closed(self) -> bool:
        return self._brackets <= 0 and not self._open

    def add(self, text: str, words: Sequence[str], ahead: Sequence[str]) -> None:
        """Take a token. `words` are the statement's first ones so far, and `ahead` the two tokens that follow."""
        self._brackets += (text == "(") - (text == ")")
        if self._has_body is None and words:
            self._has_body = self._begins_body(text, words[0], ahead)
        if self._has_body and not self._brackets and self._previous not in (".", "@"):
            if text == "END":
                self._close(ahead[0])
            elif self._opens(text, ahead):
                self._open.append(text)
        self._previous = text

    def _begins_body(self, text: str, verb: str, ahead: Sequence[str]) -> bool | None:
        """Return whether the statement can hold blocks, or None while that is not known."""
        if verb in ("CREATE", "ALTER"):
            return True if text in _ROUTINES else False if text in _OTHER_OBJECTS else None
        is_compound = verb in (*_LOOPS, "IF", "CASE") or (verb, ahead[0]) == ("BEGIN", "NOT") or ahead[0] == ":"
        return is_compound and self._dialect in MYSQL

    def _opens(self, text: str, ahead: Sequence[str]) -> bool:
        if self._previous == "END" and text != "THEN":
            return False
        if self._dialect not in MYSQL:
            return text == "CASE" or (text == "BEGIN" and (self._dialect != "postgresql" or ahead[0] == "ATOMIC"))
        depth = len(self._open)
        match text:
            case "BEGIN":
                return self._previous not in _BEFORE_A_NAME and ahead[0] not in _AFTER_A_NAME
            case "CASE" | "LOOP" | "WHILE":
                return True
            case "REPEAT":
                return ahead[0] != "("
            case "FOR":
                return ahead[1] == "IN"
            case "IF":
                self._condition.setdefault(depth, text)
            case "WHEN" | "ELSEIF":
                self._condition[depth] = text
            case "THEN" | ";":
                return self._condition.pop(depth, None) == "IF" and text == "THEN"
        return False

    def _close(self, following: str) -> None:
        ends_statements = self._previous in (";", "BEGIN", "ATOMIC") or following == "REPEAT"
        if self._open and (ends_statements or self._open[-1] == "CASE" or self._dialect not in MYSQL):
            self._condition.pop(len(self._open), None)
            self._open.pop()
