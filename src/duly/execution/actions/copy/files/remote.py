"""Files on S3 and SFTP servers, through fsspec."""

import itertools
import posixpath
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from duly.execution.actions import atomic_write
from duly.execution.actions.copy.files.storage import Storage, require
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import shown_file, url_scheme

_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "paramiko")
_TIMEOUT = 60


def storage_of(name: str, ctx: Context) -> Storage:
    """Return the storage that a path or URL lies in."""
    scheme = url_scheme(name)
    return Storage(ctx) if scheme is None else S3(name, ctx) if scheme == "s3" else Sftp(name, ctx)


class Remote(Storage):
    """A server's files. It has no locks, so a file that another run changes meanwhile fails this one."""

    is_local = False

    def __init__(self, url: str, ctx: Context) -> None:
        super().__init__(ctx)
        scheme, _, rest = url.partition("://")
        self._server = f"{scheme.lower()}://{rest.partition('/')[0]}"
        with self._errors(shown_file(self._server)):
            self._files = self._connect()
        self._folder, self._numbers = tempfile.TemporaryDirectory(prefix="duly-"), itertools.count()

    def _connect(self) -> Any:
        raise NotImplementedError

    def _send(self, local: Path, path: PurePosixPath) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self._folder.cleanup()

    @contextmanager
    def _errors(self, place: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | EOFError) or type(error).__module__.startswith(_LIBRARIES):
                reason = getattr(error, "strerror", None) or str(error) or "the connection was lost"
                raise ActionFailed(f"{place}: {reason}", "files") from None
            raise

    def _version(self, path: PurePosixPath) -> object:
        with self._errors(self.shown(path)), suppress(FileNotFoundError):
            found = self._files.info(str(path))
            return None if found["type"] == "directory" else (found["size"], found.get("ETag"), found.get("mtime"))
        return None

    def exists(self, path: PurePosixPath) -> bool:
        return self._version(path) is not None

    def matching(self, pattern: str) -> list[PurePosixPath]:
        wanted = self.path(pattern)
        with self._errors(self.shown(wanted)):
            found = self._files.glob(str(wanted), detail=True)
        paths = (PurePosixPath(name) for name, about in found.items() if about["type"] != "directory")
        return sorted(path for path in paths if not path.name.startswith(".") or wanted.name.startswith("."))

    def _scratch(self) -> Path:
        return Path(self._folder.name, str(next(self._numbers)))

    def fetch(self, path: PurePosixPath) -> Path:
        local, version = self._scratch(), self._version(path)
        with self._errors(self.shown(path)):
            self._files.get_file(str(path), str(local))
        if self._version(path) != version:
            raise ActionFailed(f"{self.shown(path)} changed while it was read. Retry once it is complete", "files")
        return local

    def locked(self, folder: PurePosixPath) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def replacing(self, path: PurePosixPath) -> Iterator[Path]:
        local, version = self._scratch(), self._version(path)
        yield local
        if self._version(path) != version:
            raise ActionFailed(f"something else has changed {self.shown(path)} during this run. Retry", "files")
        with self._errors(self.shown(path)):
            self._send(local, path)

    def remove(self, path: PurePosixPath) -> None:
        with self._errors(self.shown(path)):
            self._files.rm_file(str(path))


class S3(Remote):
    """Takes its credentials, region and endpoint from AWS's usual variables and files."""

    def _connect(self) -> Any:
        if "@" in self._server:
            raise ActionFailed("an s3:// URL takes no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        s3fs = require("s3fs", "s3", "an s3:// file")
        return s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)

    def path(self, name: str) -> PurePosixPath:
        return PurePosixPath(name.partition("://")[2])

    def shown(self, path: PurePosixPath) -> str:
        return f"s3://{path}"

    def _send(self, local: Path, path: PurePosixPath) -> None:
        # An object appears only once it is complete. Parts go one at a time, since each is held in memory.
        part = max(16 * 2**20, local.stat().st_size // 9000)
        self._files.put_file(str(local), str(path), chunksize=part, max_concurrency=1)


class Sftp(Remote):
    """Logs in as `ssh` would, by ~/.ssh/config, keys and the agent, and only to a host whose key is known."""

    def _connect(self) -> Any:
        paramiko = require("paramiko", "sftp", "an sftp:// file")
        sftp = require("fsspec.implementations.sftp", "sftp", "an sftp:// file")
        try:
            url = urlsplit(self._server)
            alias, port = url.hostname or "", url.port
        except ValueError:
            raise ActionFailed(f"{shown_file(self._server)} is not like sftp://user@host:22/path", "files") from None
        settings = Path("~/.ssh/config").expanduser()
        config = (paramiko.SSHConfig.from_path(settings) if settings.exists() else paramiko.SSHConfig()).lookup(alias)
        host, port = config["hostname"], port or int(config.get("port", 22))
        client = paramiko.SSHClient()
        for name in ("/etc/ssh/ssh_known_hosts", *config.get("userknownhostsfile", "~/.ssh/known_hosts").split()):
            if (known := Path(name).expanduser()).exists():
                client.load_system_host_keys(str(known))

        class Refuse(paramiko.MissingHostKeyPolicy):  # type: ignore[name-defined,misc]
            def missing_host_key(self, *_: object) -> None:
                fix = f"Check it and add it, as with: ssh-keyscan -p {port} {host} >> ~/.ssh/known_hosts"
                raise ActionFailed(f"the host key of {host} is not known. {fix}", "connection")

        class Files(sftp.SFTPFileSystem):  # type: ignore[name-defined,misc]
            def _connect(self) -> None:  # fsspec's own would trust any host
                self.client, self.ftp = client, client.open_sftp()
                self.ftp.get_channel().settimeout(_TIMEOUT)

        client.set_missing_host_key_policy(Refuse())
        try:
            client.connect(
                host,
                port,
                username=unquote(url.username) if url.username else config.get("user"),
                password=unquote(url.password) if url.password else None,
                key_filename=[name for name in config.get("identityfile", ()) if Path(name).exists()],
                timeout=_TIMEOUT,
            )
            return Files(host, skip_instance_cache=True)
        except BaseException:
            client.close()
            raise

    def close(self) -> None:
        self._files.client.close()
        super().close()

    def path(self, name: str) -> PurePosixPath:
        path = "/" + name.partition("://")[2].partition("/")[2]
        if path.startswith("/~/"):
            with self._errors(shown_file(self._server)):
                path = posixpath.join(self._files.ftp.normalize("."), path[3:])
        return PurePosixPath(path)

    def shown(self, path: PurePosixPath) -> str:
        return f"{shown_file(self._server)}{path}"

    def _send(self, local: Path, path: PurePosixPath) -> None:
        ftp, temp = self._files.ftp, str(path.with_name(f"{atomic_write.PREFIX}part-{uuid.uuid4().hex}"))
        for folder in reversed(list(itertools.takewhile(lambda each: not self._files.exists(str(each)), path.parents))):
            ftp.mkdir(str(folder))
        try:
            ftp.put(str(local), temp)
            if self.exists(path):
                with suppress(OSError):
                    ftp.chmod(temp, ftp.stat(str(path)).st_mode & 0o777)
                ftp.posix_rename(temp, str(path))
            else:
                ftp.rename(temp, str(path))  # all servers have this one, but it replaces nothing
        except BaseException:
            with suppress(Exception):
                ftp.remove(temp)
            raise
