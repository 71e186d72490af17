"""Reads a PostgreSQL URL as psql does, for the store and for data actions.

libpq's own parser is not used: its errors quote the password, and it refuses spellings that SQLAlchemy has made
common, such as a '/' in the password, `options=-csearch_path=app` and `host=a:5432&host=b:5432`.
"""

import re
from collections import defaultdict
from urllib.parse import unquote

from duly.errors import BadValue
from duly.timing.text import did_you_mean

_LOGIN = re.compile(r"([^:/]*)(?::([^@]*(?:@[^@/?]*)*))?@")
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[]*))(?::([^:]*))?")
# With this start there is no login, and an '@' is part of an option: db:5432/app?user=ann@corp
_HOSTS_THEN_OPTIONS = re.compile(r"(?:\[[^\]@]*+\]|:[0-9]++(?=[,/])|[^:/?@\[])*+/[^?@]*+\?\w+=")
# psycopg tries the hosts in turn by itself, and does not look into the service file for these.
_FROM_SERVICE = ("host", "hostaddr", "port", "target_session_attrs", "load_balance_hosts", "connect_timeout")
_ENCODE = "In a user name or password, write @ as %40, / as %2F, ? as %3F and % as %25."


def connection_options(url: str) -> dict[str, str]:
    """Return libpq's connection options for a URL, or raise BadValue. No message quotes the password."""
    from psycopg import pq

    options = _parse(url)
    known = [option.keyword.decode() for option in pq.Conninfo.parse(b"")]
    for name in options.keys() - {*known, "requiressl", "autocommit"}:  # libpq's old name, and one of psycopg
        if not re.fullmatch(r"\w+", name):
            raise BadValue(f"the name of an option is not a word. {_ENCODE}")
        raise BadValue(f"PostgreSQL has no connection option {name!r}.{did_you_mean(name, known) or ' Remove it.'}")
    if "service" in options:
        options = _service_options(options["service"]) | options
    if not re.fullmatch(r"-?[0-9]{1,9}(?:\.[0-9]*)?", options.get("connect_timeout", "0").strip()):
        raise BadValue("connect_timeout must be a number of seconds, such as 10.")
    if "port" in options:
        options["port"] = _port_for_each_host(options)
    return options


def shown_url(url: str) -> str:
    """Return a URL for messages: without its password, and with only the options that say where the server is."""
    options = _parse(url)
    login = options.get("user", "") + (":***" if "password" in options else "")
    hosts, ports = options.get("host", "").split(","), options.get("port", "").split(",")
    places = [
        (f"[{host}]" if ":" in host else host.replace("/", "%2F")) + (port and f":{port}")
        for host, port in zip(hosts, ports * len(hosts), strict=False)
    ]
    database = f"/{options['dbname']}" if "dbname" in options else ""
    service = f"?service={options['service']}" if "service" in options else ""
    return f"postgresql://{login and f'{login}@'}{','.join(places)}{database}{service}"


def _parse(url: str) -> dict[str, str]:
    scheme, _, rest = url.partition("://")
    written = {}
    if not _HOSTS_THEN_OPTIONS.match(rest) and (login := _LOGIN.match(rest)):
        written = {"user": login[1], "password": login[2] or ""}
        rest = rest[login.end() :]
    place, _, query = rest.partition("?")
    hosts, _, written["dbname"] = place.partition("/")
    if re.search("@.*/", written["dbname"]):
        raise BadValue(f"it is not clear where the password ends. {_ENCODE}")
    written |= _split_hosts(hosts.split(","))
    options = {name: _decode(value) for name, value in written.items()}
    options |= _query_options(query.replace("+", " ") if "+" in scheme else query)
    return {name: value for name, value in options.items() if value}


def _split_hosts(places: list[str]) -> dict[str, str]:
    hosts, ports = [], []
    for place in places:
        found = _HOST.fullmatch(place)
        if found is None:
            raise BadValue("a host cannot be read. Write db:5432, or [::1]:5432, with commas between several.")
        hosts.append(found[1] or found[2])
        ports.append(found[3] or "")
    return {"host": ",".join(hosts), "port": ",".join(ports) if any(ports) else ""}


def _query_options(query: str) -> dict[str, str]:
    given: dict[str, list[str]] = defaultdict(list)
    for item in filter(None, query.split("&")):
        name, equals, value = item.partition("=")
        if not equals:
            raise BadValue(f"an option has no value. After the '?', write name=value&name=value. {_ENCODE}")
        if name == "options":  # a '+' is itself to libpq, but urlencode writes one for each space between flags
            value = re.sub(r"(?<=-c)\+|\+(?=-)", " ", value)
        if (name, value) == ("ssl", "true"):
            name, value = "sslmode", "require"
        if value:
            given[_decode(name)].append(_decode(value))
    options = {name: values[-1] for name, values in given.items()}
    hosts = given.get("host", [])
    if len(hosts) > 1 or (hosts and re.fullmatch(r"[\w.-]*:[0-9]*", hosts[0])):
        options |= {name: value for name, value in _split_hosts(hosts).items() if value}
    if len(given.get("port", ())) > 1 and len(hosts) > 1:
        options["port"] = ",".join(given["port"])
    return options


def _decode(text: str) -> str:
    decoded = unquote(text, errors="surrogateescape")
    if re.search("[\0\ud800-\udfff]", decoded):
        raise BadValue(f"a part of it is not UTF-8 text, or holds %00. {_ENCODE}")
    return decoded


def _port_for_each_host(options: dict[str, str]) -> str:
    ports = [port.strip() for port in options["port"].split(",")]
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536 for port in ports if port):
        raise BadValue(f"a port must be a number from 1 to 65535. {_ENCODE}")
    hosts = (options.get("host") or options.get("hostaddr") or "").count(",") + 1
    if len(ports) not in (1, hosts):
        raise BadValue("the numbers of hosts and ports differ. Give one port for all hosts, or one for each.")
    return ",".join(ports * hosts if len(ports) == 1 else ports)


def _service_options(service: str) -> dict[str, str]:
    """Ask libpq what the service file says. It has no call for that, so start a connection that stops at once."""
    from psycopg import pq
    from psycopg.conninfo import make_conninfo

    started = pq.PGconn.connect_start(make_conninfo(service=service, sslmode="invalid").encode())
    try:
        found = {option.keyword.decode(): option.val.decode(errors="replace") for option in started.info if option.val}
        if "sslmode" not in found:  # it stopped before it had taken the options in
            raise BadValue(started.get_error_message().strip())
    finally:
        started.finish()
    return {name: found[name] for name in _FROM_SERVICE if name in found}
