"""A throw-away OpenSSH server that offers only SFTP, on the loopback address."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.waiting import wait_for

PROGRAM = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Sshd:
    """It runs without root, so it needs nothing of the machine and lets in only its own user, by the key `client`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="duly-sshd-"))
        self.port = free_port()
        self.user = "daemon" if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()).pw_name
        self.home = self.folder / "home"

    def __enter__(self):
        self.home.mkdir()
        for name in ("host", "client"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "client.pub",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "PidFile": "none",
            "DisableForwarding": "yes",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": f"internal-sftp -d {self.home}",
        }
        (self.folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        program, log = shutil.copy(PROGRAM, self.folder), self.folder / "log"
        for path in (self.folder, *self.folder.iterdir()):
            shutil.chown(path, self.user)
        with log.open("w") as output:
            command = [program, "-D", "-e", "-f", self.folder / "config"]
            drop = {"user": self.user, "group": self.user, "extra_groups": []} if os.geteuid() == 0 else {}
            self._process = subprocess.Popen(command, stderr=output, cwd=self.folder, **drop)
        wait_for(lambda: "listening" in log.read_text() or self._process.poll() is not None, "sshd to start")
        assert self._process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder)

    @property
    def known_host(self):
        return f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}"
