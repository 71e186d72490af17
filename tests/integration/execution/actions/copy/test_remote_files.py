"""Files on a local stand-in for S3, and on a real sshd."""

import io
import itertools
import os
import shutil
import threading

import boto3
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import parquet

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import fill, hours, ids
from tests.support import sshd

pytestmark = pytest.mark.slow
EXPORT = {"from": "plant", "source": "readings", "time_column": "ts"}
_numbers = itertools.count()


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """Keep the developer's own keys, agent and AWS settings out of reach."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "SSH_", "BOTO_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home/.ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.setenv(name, "127.0.0.1")
    return tmp_path / "home"


@pytest.fixture(scope="module")
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture(scope="module")
def ssh_server():
    with sshd.Sshd() as server:
        yield server


class Bucket:
    def __init__(self, endpoint):
        self.bucket = (
            boto3.Session().resource("s3", endpoint_url=endpoint).create_bucket(Bucket=f"lake{next(_numbers)}")
        )
        self.url = f"s3://{self.bucket.name}"

    def files(self):
        return {each.key: each.get()["Body"].read() for each in self.bucket.objects.all()}

    def put(self, name, data):
        self.bucket.put_object(Key=name, Body=data)


class Folder:
    def __init__(self, server):
        self.path = server.home / str(next(_numbers))
        self.path.mkdir()
        shutil.chown(self.path, server.user)
        self.url = f"sftp://{server.user}@127.0.0.1:{server.port}{self.path}"

    def files(self):
        return {str(each.relative_to(self.path)): each.read_bytes() for each in self.path.rglob("*") if each.is_file()}

    def put(self, name, data):
        (self.path / name).write_bytes(data)


@pytest.fixture
def s3(home, moto, monkeypatch):
    settings = {
        "ENDPOINT_URL": moto,
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return Bucket(moto)


@pytest.fixture
def sftp(home, ssh_server):
    shutil.copy(ssh_server.folder / "client", home / ".ssh/id_ed25519")
    (home / ".ssh/known_hosts").write_text(ssh_server.known_host)
    return Folder(ssh_server)


@pytest.fixture(params=["s3", "sftp"])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def plant(connect):
    plant = connect("plant", "sqlite")
    fill(plant)
    return plant


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_series_is_written_rewound_and_loaded_again(act, plant, connect, remote, tmp_path, ending):
    warehouse = connect("warehouse", "sqlite")
    for window in (8, 10), (10, 13), (9, 11), (11, 13):
        options = {**EXPORT, "file": f"{remote.url}/new/a b/{{window_start:%H}}.{ending}"}
        result = act("copy", options, window=hours(*window))
    assert result == {"rows": 2, "file": f"{remote.url}/new/a b/11.{ending}"}
    shown = sorted(name for name in remote.files() if ".duly-windows" not in name)
    assert shown == [f"new/a b/{hour}.{ending}" for hour in ("08", "09", "11")]
    act("copy", {"from_file": f"{remote.url}/new/**/*", "to": "warehouse", "target": "readings"})
    assert ids(warehouse) == ids(plant)
    assert not list(tmp_path.glob("s*:"))


def test_a_refusal_leaves_the_remote_file_as_it_was(act, plant, remote):
    options = {**EXPORT, "file": f"{remote.url}/a.parquet"}
    act("copy", options, window=hours(8, 9))
    before = remote.files()
    assert parquet.read_table(io.BytesIO(before["a.parquet"]))["value"].to_pylist() == ["v8"]
    plant("update readings set id = 'nine' where id = 9")
    with pytest.raises(ActionFailed, match="column 'id' cannot hold 'nine'"):
        act("copy", options, window=hours(9, 10))
    assert remote.files() == before


def test_a_reader_never_sees_half_a_file(act, connect, sftp):
    connect("plant", "sqlite")("create table t as select 1 id, hex(randomblob(2000000)) v")
    sizes, done = set(), threading.Event()

    def watch():
        while not done.wait(0.001):
            sizes.update(each.stat().st_size for each in sftp.path.glob("*.csv"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(2):
            act("copy", {"from": "plant", "source": "t", "file": f"{sftp.url}/a.csv"})
    finally:
        done.set()
        watcher.join()
    assert sizes == {len("id,v\r\n1,\r\n") + 4_000_000}


def test_the_item_may_be_a_url_and_what_is_missing_is_named(act, connect, remote):
    warehouse = connect("warehouse", "sqlite")
    remote.put("a[1].csv", b"id,v\n1,a\n")
    options = {"from_file": "{item}", "to": "warehouse", "target": "readings", "write": "append"}
    act("copy", options, item=f"{remote.url}/a[1].csv")
    assert ids(warehouse) == [1]
    with pytest.raises(ActionFailed, match=f"there is no file {remote.url}/b.csv"):
        act("copy", options, item=f"{remote.url}/b.csv")


def test_a_missing_bucket_is_not_created(act, plant, s3):
    with pytest.raises(ActionFailed, match=r"s3://absent/a.csv: The specified bucket does not exist"):
        act("copy", {**EXPORT, "file": "s3://absent/a.csv"}, window=hours(8, 9))


def test_a_host_must_be_known_by_its_own_key(act, plant, sftp, ssh_server, home):
    options, known_hosts = {**EXPORT, "file": f"{sftp.url}/a.csv"}, home / ".ssh/known_hosts"
    known_hosts.write_text(f"[127.0.0.1]:{ssh_server.port} {(ssh_server.folder / 'client.pub').read_text()}")
    with pytest.raises(ActionFailed, match="does not match"):
        act("copy", options, window=hours(8, 9))
    known_hosts.unlink()
    with pytest.raises(ActionFailed, match=r"host key of 127.0.0.1 is not known.*ssh-keyscan"):
        act("copy", options, window=hours(8, 9))
    assert sftp.files() == {}


def test_a_failed_login_shows_no_password(act, plant, sftp, home):
    (home / ".ssh/id_ed25519").unlink()
    with pytest.raises(ActionFailed, match=r"(?i)authentication") as failure:
        act("copy", {**EXPORT, "file": sftp.url.replace("@", ":hunter2@") + "/a.csv"}, window=hours(8, 9))
    assert "hunter2" not in str(failure.value)


def test_ssh_settings_and_the_home_folder_are_used(act, plant, sftp, ssh_server, home):
    key = (home / ".ssh/id_ed25519").rename(home / "key")
    settings = f"HostName 127.0.0.1\nPort {ssh_server.port}\nUser {ssh_server.user}\nIdentityFile {key}\n"
    (home / ".ssh/config").write_text(f"Host localhost\n{settings}")
    act("copy", {**EXPORT, "file": f"sftp://localhost/~/{sftp.path.name}/a.csv"}, window=hours(8, 9))
    assert list(sftp.files()) == ["a.csv"]
