import pytest

from duly.execution.actions.ssh.script import RemoteJob
from duly.execution.actions.ssh.session import Session
from tests.support.bundles import faults, read, tasks_of


@pytest.mark.parametrize("size", [1, 2, 7, 23, 1000])
def test_reports_are_taken_out_of_the_output_wherever_it_is_cut(size):
    output = {1: b"", 2: b""}

    def keep(source, data):
        output[source] += data

    session = Session(RemoteJob("x", {}, None, "", False, {}, {"OUT": 10}, 1, 30), keep)
    token = next(session.input()).split()[1]
    stream = b"banner\nT ready\nduly-x halfT file OUT 68 69\n a line\nno endT exited 3\nlate".replace(
        b"T ", token + b" "
    )
    stream = stream.replace(b"OU" + token, b"OUT")
    for start in range(0, len(stream), size):
        session.on_output(2, stream[start : start + size])
    session.flush()
    assert output == {1: b"", 2: b"banner\nduly-x half a line\nno endlate"}
    assert (session.is_connected, session.files, session.reports) == (True, {"OUT": b"hi"}, {"exited": "3"})


@pytest.mark.parametrize(
    "host", ["web1", "web-1.example.com", "deploy@10.0.0.1", "::1", "fd00::2", "db_2", "{item}.lan"]
)
def test_hosts_as_ssh_knows_them_are_accepted(host):
    assert tasks_of(read(f"tasks: {{a: {{ssh: {{host: '{host}', command: x}}}}}}"))["a"]["ssh"]["host"] == host


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("host: -oProxyCommand=x, command: x", "ssh.host: '-oProxyCommand=x' is not a host"),
        ("host: 'web1:2222', command: x", "with any port under 'port'"),
        ("host: a, user: -l, command: x", "ssh.user: '-l' is not a user name"),
        ("host: a, port: 70000, command: x", "ssh.port: '70000' is not a port"),
        ("host: a", "the key 'command' is missing"),
        ("host: '${env:H}', command: x", "${env:H} would appear on a command line"),
        ("host: a, command: x, options: {ProxyCommand: 'x ${file:p}'}", "${file:p} would appear on a command line"),
        ("host: a, command: [x, '${env:P}']", "Pass it in 'env' or 'stdin'"),
        ("host: a, command: x, options: {-o: x}", "'-o' is not an ssh option"),
        ("host: a, command: x, options: {RequestTTY: force}", "RequestTTY cannot be set"),
        ("host: a, command: x, max_silence: 1s", "the minimum is 2s"),
    ],
)
def test_bad_options_are_refused_on_saving(keys, message):
    (fault,) = faults(read(f"tasks: {{a: {{ssh: {{{keys}}}}}}}"))
    assert message in fault
