"""Authenticates requests by token or session cookie, and protects against cross-site request forgery."""

import hmac
import secrets
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response

from duly.errors import Forbidden
from duly.model.settings import Settings
from duly.service.auth.authenticate import SESSION_SECONDS, Authenticator, NotSignedIn
from duly.service.facade import Service

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class CrossSite(Forbidden):
    """The request failed a CSRF check."""


def caller(request: Request) -> Service:
    """Return the service, acting as whoever the bearer token or the session cookie names."""
    if not hasattr(request.state, "caller"):
        request.state.caller = _identify(request)
    found: Service = request.state.caller
    return found


Caller = Annotated[Service, Depends(caller)]


def _identify(request: Request) -> Service:
    service: Service = request.app.state.service
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":  # any other scheme is meant for a proxy in front of us
        if actor := authenticator(request).token_holder(secret.strip()):
            return service.acting_as(actor)
        raise NotSignedIn("The token is unknown, revoked or expired. Make one with `duly token create`.")
    session = session_secret(request)
    if not session or not (actor := authenticator(request).session_holder(session)):
        raise NotSignedIn("Sign in, or send the header `Authorization: Bearer TOKEN`.")
    if request.method not in SAFE_METHODS:
        sent = request.headers.get("x-csrf-token", "")
        if not hmac.compare_digest(sent.encode(), sign_csrf(session, sent.partition(".")[0]).encode()):
            raise CrossSite("The header X-CSRF-Token is missing or belongs to another session. Reload the page.")
    return service.acting_as(actor)


def authenticator(request: Request) -> Authenticator:
    return Authenticator(request.app.state.service)


def csrf_token(request: Request) -> str:
    """Make a CSRF token with a new salt: a constant secret in compressed pages can be read from their lengths."""
    session = session_secret(request)
    return sign_csrf(session, secrets.token_hex(8)) if session else ""


def sign_csrf(session: str, salt: str) -> str:
    return f"{salt}.{hmac.digest(session.encode(), salt.encode(), 'sha256').hex()}"


def require_own_origin(request: Request) -> None:
    """Reject cross-site requests that have no session yet. Programs send neither header; browsers send one."""
    if site := request.headers.get("sec-fetch-site"):
        own = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        hosts = (request.headers.get("host", ""), urlsplit(_settings(request).public_url or "").netloc)
        own = origin is None or origin.lower().partition("://")[2] in {host.lower() for host in hosts if host}
    if not own:
        raise CrossSite("This request came from another site. Open Duly's own page; behind a proxy, set public_url.")


def prefix(request: Request) -> str:
    """Return the path prefix of every link, such as "" or "/duly". The paths of requests never hold it."""
    return prefix_of(_settings(request))


def prefix_of(settings: Settings) -> str:
    return urlsplit(settings.public_url or "").path.rstrip("/")


def client_address(request: Request) -> str:
    """Return the address to throttle. For IPv6 that is the /64, since one customer has all of it."""
    try:
        address = ip_address(request.client.host if request.client else "")
    except ValueError:
        return "an unknown address"
    if isinstance(address, IPv6Address) and not address.is_loopback:
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return str(address)


def session_secret(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def set_session(request: Request, response: Response, secret: str | None) -> None:
    """Set the session cookie, or with None delete it."""
    public_url = (_settings(request).public_url or "").lower()
    response.set_cookie(
        _cookie_name(request),
        secret or "",
        max_age=SESSION_SECONDS if secret else 0,
        path=prefix(request) or "/",
        secure=request.scope["scheme"] == "https" or public_url.startswith("https:"),
        httponly=True,
        samesite="lax",  # so that the link in an alert opens signed in
    )


def _cookie_name(request: Request) -> str:
    """Name the cookie by port. Browsers share cookies among ports, so two stores would sign each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"duly_session_{port}" if port.isdecimal() and not _settings(request).public_url else "duly_session"


def _settings(request: Request) -> Settings:
    service: Service = request.app.state.service
    return service.settings
