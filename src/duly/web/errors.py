"""Turns errors into responses: one JSON form for programs, and a page for people."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from duly import errors
from duly.service.auth.authenticate import NotSignedIn, Throttled
from duly.service.runs.idempotency import KeyReused
from duly.service.triggers.rate_limit import TooManyRequests
from duly.store.dialects.base import CommitInDoubt
from duly.web.auth import CrossSite, prefix

log = logging.getLogger(__name__)


class TooLarge(errors.DulyError):
    """The request's body is over the limit."""


class UnknownHost(errors.DulyError):
    """The request is addressed to a name that is not ours."""


class ErrorDetail(BaseModel):
    """One problem in the input, with its key and line."""

    message: str
    path: str = ""
    line: int | None = None


class Error(BaseModel):
    """What went wrong. `code` is stable, and `message` is for people."""

    code: str
    message: str
    problems: list[ErrorDetail]


class ErrorResponse(BaseModel):
    """The body of every error response."""

    error: Error


class _HttpError(NamedTuple):
    """The parts of an error response."""

    status: int
    code: str
    message: str
    problems: Sequence[ErrorDetail] = ()
    headers: Mapping[str, str] | None = None


_STATUS_AND_CODE: dict[type, tuple[int, str]] = {
    errors.DulyError: (400, "bad_request"),
    errors.BadValue: (400, "bad_value"),
    UnknownHost: (400, "unknown_host"),
    NotSignedIn: (401, "not_signed_in"),
    errors.Forbidden: (403, "forbidden"),
    CrossSite: (403, "cross_site"),
    errors.NotFound: (404, "not_found"),
    errors.Refused: (409, "refused"),
    errors.Stale: (409, "stale"),
    errors.NeedsConfirmation: (409, "needs_confirmation"),
    KeyReused: (409, "key_reused"),
    TooLarge: (413, "too_large"),
    errors.InvalidDefinition: (422, "invalid_definition"),
    Throttled: (429, "throttled"),
    TooManyRequests: (429, "throttled"),
}
_MAX_DETAILS = 100


def is_api_path(path: str) -> bool:
    return path in ("/api", "/metrics") or path.startswith("/api/")


def is_inbound_path(path: str) -> bool:
    return path.startswith(("/hooks/", "/ping/"))


def error_response(request: Request, error: Exception) -> Response:
    answer = _classify(request, error)
    path = request.scope["path"]
    is_for_program = is_api_path(path) or is_inbound_path(path) or request.method not in ("GET", "HEAD")
    if is_for_program or isinstance(error, UnknownHost):
        body = ErrorResponse(error=Error(code=answer.code, message=answer.message, problems=list(answer.problems)))
        # json.dumps escapes half a surrogate pair, which a message may quote and UTF-8 cannot hold.
        return Response(json.dumps(body.model_dump()), answer.status, answer.headers, "application/json")
    if isinstance(error, NotSignedIn):
        query = request.scope["query_string"].decode("latin-1")
        wanted = prefix(request) + quote(path) + (f"?{query}" if query else "")
        return RedirectResponse(f"{prefix(request)}/login?{urlencode({'next': wanted})}", 303)
    from duly.web.pages import error_page

    return error_page(request, answer.status, answer.message)


def _classify(request: Request, error: Exception) -> _HttpError:
    match error:
        case CommitInDoubt():
            log.warning("%s", error)
            message = (
                "The store became unreachable, and the change may or may not be saved. Check before you repeat it."
            )
            return _HttpError(503, "outcome_unknown", message)
        case errors.StoreUnavailable():
            # Its text names the database, and without the database we cannot authenticate the caller.
            log.warning("%s", error)
            message = "The store cannot be reached just now. Try again; the node's log has the cause."
            return _HttpError(503, "store_unavailable", message, headers={"Retry-After": "5"})
        case errors.DulyError():
            status, code = next(_STATUS_AND_CODE[kind] for kind in type(error).__mro__ if kind in _STATUS_AND_CODE)
            found = error.problems if isinstance(error, errors.InvalidDefinition) else ()
            details = [ErrorDetail(message=each.message, path=each.path, line=each.line) for each in found]
            return _HttpError(status, code, str(error), details, _headers(error))
        case RequestValidationError():
            details = [_detail(detail) for detail in error.errors()[:_MAX_DETAILS]]
            return _HttpError(422, "invalid_request", "\n".join(f"{f.path}: {f.message}" for f in details), details)
        case HTTPException(status_code=404):
            return _HttpError(404, "not_found", "There is nothing at this address.")
        case HTTPException(status_code=405):
            message = f"This address does not take {request.method}."
            return _HttpError(405, "method_not_allowed", message, headers=error.headers)
        case HTTPException():
            return _HttpError(error.status_code, "bad_request", error.detail, headers=error.headers)
    path = request.scope["path"]
    log.error("%s %r failed.", request.method, "/ping/KEY" if path.startswith("/ping/") else path, exc_info=error)
    message = "Duly failed to answer, because of an internal error. The node's log has the cause."
    return _HttpError(500, "internal_error", message)


def _headers(error: errors.DulyError) -> dict[str, str]:
    if isinstance(error, Throttled | TooManyRequests):
        return {"Retry-After": str(error.seconds)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, NotSignedIn) else {}


def _detail(detail: Mapping[str, Any]) -> ErrorDetail:
    """Convert one of pydantic's errors. It never quotes the input, which may be a password."""
    if detail["type"] == "json_invalid":
        cause = f"{detail['ctx']['error']} at character {detail['loc'][1]}"
        return ErrorDetail(message=f"This is not JSON: {cause}", path="body")
    if isinstance(detail.get("input"), bytes):
        return ErrorDetail(message="Send JSON, with the header `Content-Type: application/json`", path="body")
    return ErrorDetail(message=detail["msg"], path=".".join(map(str, detail["loc"][1:] or detail["loc"])))
