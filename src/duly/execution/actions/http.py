"""The `http` action: send one request, and keep a small response as the result."""

import json
import logging
import re
import ssl
import time
from contextlib import closing
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlencode

import httpx

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import MAX_KEPT, PLACEHOLDER, as_json, fill, local_path, run_values
from duly.execution.actions.tls import client_context
from duly.execution.context import Context
from duly.model.actions.base import RAW_BYTES, shown_connection
from duly.model.actions.http import HttpSpec
from duly.model.secrets import map_text
from duly.text import plural
from duly.timing.durations import format_duration
from duly.timing.instants import DAY, SECOND, Micros, span

MAX_REDIRECTS = 10
# A compressed response could swell past max_size within a single chunk.
_OUR_HEADERS = {"User-Agent": "duly", "Accept": "*/*", "Accept-Encoding": "identity"}
_MAX_DETAIL = 300

logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each whole URL, with the keys in its query


def _encoded(text: str) -> str:
    if text in (".", ".."):
        raise ActionFailed(f"{text!r} cannot be part of a URL: it would lead to another path", "http")
    return quote(text, safe="", errors="surrogateescape")


def _fill_json_text(value: str, ctx: Context) -> Any:
    """Fill the placeholders in a JSON string. A lone placeholder keeps its type, so that a number stays a number."""
    if (found := PLACEHOLDER.fullmatch(value)) and not found[2]:
        whole = run_values(ctx).get(found[1].replace("item.", "item_", 1), "")
        if not isinstance(whole, str | date):
            return whole
    return fill(value, ctx, strict=False)


def _request(spec: HttpSpec, ctx: Context) -> httpx.Request:
    url = RAW_BYTES.sub(lambda found: _encoded(found[0]), fill(spec.url, ctx, _encoded).partition("#")[0])
    if spec.params:  # httpx's own `params` would drop the query that the URL has
        values = {name: fill(value, ctx) for name, value in spec.params.items()}
        query = urlencode(values, errors="surrogateescape", quote_via=quote)
        url += ("&" if "?" in url else "?") + query
    headers = httpx.Headers(_OUR_HEADERS, encoding="latin-1")  # one character for each byte
    for name, template in spec.headers.items():
        value = fill(template, ctx, strict=False).strip()
        if not RAW_BYTES.sub("", value).replace("\t", " ").isprintable():
            raise ActionFailed(f"the header {name} holds a line break or another control character", "http")
        headers[name] = value.encode(errors="surrogateescape").decode("latin-1")
    text = spec.body.encode(errors="surrogateescape") if isinstance(spec.body, str) else None
    data = map_text(spec.json_body, lambda value: _fill_json_text(value, ctx))
    try:
        return httpx.Request(spec.method, url, headers=headers.raw, content=text, json=data)
    except UnicodeEncodeError:
        raise ActionFailed("JSON cannot hold text that is not UTF-8, from a file's name or a secret", "http") from None
    except httpx.InvalidURL as error:
        raise ActionFailed(f"{shown_connection(url)} is not a URL: {error}", "http") from None


def _login(url: httpx.URL) -> httpx.BasicAuth | None:
    """Return the URL's user and password as bytes: httpx would replace those that are not UTF-8."""
    user, _, password = map(unquote_to_bytes, url.userinfo.partition(b":"))
    return httpx.BasicAuth(user, password) if user or password else None


def _accepts(spec: HttpSpec, status: int) -> bool:
    return str(status) in spec.accept or f"{status // 100}xx" in spec.accept


def _redirected(response: httpx.Response, spec: HttpSpec) -> httpx.Request | None:
    """Return the request that follows a redirect, or None if it must not be followed."""
    old, new = response.request, response.next_request
    if new is None or _accepts(spec, response.status_code):
        return None
    if new.method != old.method and response.status_code != httpx.codes.SEE_OTHER:
        return None  # httpx would send a GET instead, and the run would succeed with nothing posted
    is_same_site = old.url.host == new.url.host and (
        (old.url.scheme, old.url.port) == (new.url.scheme, new.url.port)
        or (old.url.scheme, old.url.port, new.url.scheme, new.url.port) == ("http", None, "https", None)
    )
    if is_same_site:
        return new
    # Of the headers, httpx strips only Authorization, and any of them may be a key.
    return httpx.Request(new.method, new.url, headers=_OUR_HEADERS) if new.method in ("GET", "HEAD") else None


def _tls_context(spec: HttpSpec, ctx: Context) -> ssl.SSLContext:
    path = local_path(spec.ca_file, ctx) if spec.ca_file else None
    try:
        return client_context(path)
    except ssl.SSLError:
        raise ActionFailed(f"the 'ca_file' {path} holds no certificate in PEM format", "could_not_start") from None
    except OSError as error:
        raise ActionFailed(f"the 'ca_file' {path} cannot be read: {error.strerror}", "could_not_start") from None


def _describe(error: httpx.HTTPError) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = getattr(cause, "verify_message", None) or str(cause)
        hint = "For a private authority, give its certificate as 'ca_file' or add it to the system's store"
        return f"the server's certificate is not accepted: {why.rstrip('.')}. {hint}"
    return str(error) or type(error).__name__


def _excerpt(text: str) -> str:
    """Return the start of a response. It is cut between words, as half a secret would not be masked."""
    if len(text) <= _MAX_DETAIL:
        return text.strip()
    return re.sub(r"""[^\s"<>]*\Z""", "", text[:_MAX_DETAIL]).strip() + "…"


def _send(request: httpx.Request, spec: HttpSpec, tls: ssl.SSLContext) -> tuple[httpx.Response, bytes]:
    """Send the request, follow redirects and read the body, within the limits of time and size."""
    # httpx's time-out is for each wait, so a trickling response needs a deadline too.
    deadline = time.monotonic() + spec.timeout.total_seconds()

    def time_left() -> float:
        if (left := deadline - time.monotonic()) <= 0:
            raise httpx.ReadTimeout("past the deadline")
        return left

    with httpx.Client(verify=tls) as client:
        for _ in range(MAX_REDIRECTS + 1):
            request.extensions["timeout"] = httpx.Timeout(time_left()).as_dict()
            with closing(client.send(request, stream=True, auth=_login(request.url))) as response:
                if following := _redirected(response, spec):
                    request = following
                    continue
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    time_left()
                    if len(body) > spec.max_size:
                        raise httpx.RequestError(
                            f"the response is larger than {spec.max_size:,} bytes. Raise 'max_size'"
                        )
                return response, bytes(body)
    raise httpx.TooManyRedirects(f"more than {MAX_REDIRECTS} redirects")


def _retry_after(response: httpx.Response) -> Micros | None:
    value = response.headers.get("Retry-After", "").strip()
    try:
        if value.isdecimal():
            return min(int(value) * SECOND, DAY)
        when = parsedate_to_datetime(value)
    except ValueError:
        return None
    return min(max(span(when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)), 0), DAY)


def _result_body(response: httpx.Response, text: str) -> Any:
    if len(json.dumps(text)) > MAX_KEPT:
        return None
    try:
        return as_json(json.loads(text)) if "json" in response.headers.get("Content-Type", "") else text
    except (ValueError, RecursionError):
        return text


def run(spec: HttpSpec, ctx: Context) -> dict[str, Any]:
    request = _request(spec, ctx)
    tls = _tls_context(spec, ctx)
    what = f"{spec.method} {shown_connection(str(request.url))}"
    try:
        with (ctx.reading if spec.undoes_itself else ctx.writing)():
            response, body = _send(request, spec, tls)
    except httpx.TimeoutException:
        raise ActionFailed(f"{what} took longer than {format_duration(spec.timeout)}", "timeout") from None
    except httpx.HTTPError as error:
        raise ActionFailed(f"{what} failed: {_describe(error)}", "http") from None
    text = body[: 4 * MAX_KEPT + 4].decode(response.encoding or "utf-8", errors="replace")
    summary = f"{what} answered {response.status_code} {response.reason_phrase}".strip()
    if not _accepts(spec, response.status_code):
        detail = _excerpt(text)
        if response.next_request:
            detail = f"it points to {shown_connection(str(response.next_request.url))}. Use that as 'url'"
        raise ActionFailed(f"{summary}: {detail}" if detail else summary, "http", _retry_after(response))
    ctx.log.info(f"{summary}, {plural(len(body), 'byte')}")
    return {"status": response.status_code, "body": _result_body(response, text)}


def preview(spec: HttpSpec, ctx: Context) -> list[str]:
    request = _request(spec, ctx)
    return [f"send {spec.method} {request.url.copy_with(userinfo=b'')}"]
