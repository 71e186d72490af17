"""A throw-away OpenSSH server on the loopback address. It offers only SFTP, unless it is asked for a shell."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.waiting import need, need_program, wait_for


def account_with_a_shell():
    """Our own, or for root any other that has a shell to log in with."""
    if os.geteuid():
        return pwd.getpwuid(os.geteuid()).pw_name
    return next((it.pw_name for it in pwd.getpwall() if it.pw_uid and it.pw_shell.endswith(("/bash", "/sh"))), None)


class Sshd:
    """It runs without root, so it needs nothing of the machine and lets in only its own user, by the key `client`."""

    def __init__(self, *, shell=False, **settings):
        self._program = need_program("sshd")
        need_program("ssh")
        is_root = os.geteuid() == 0
        self.user = "daemon" if is_root and not shell else need(account_with_a_shell(), "An account to log in to")
        self.folder = Path(tempfile.mkdtemp(prefix="duly-sshd-"))
        self.port = free_port()
        self.home = self.folder / "home"
        self._settings = settings if shell else {"ForceCommand": f"internal-sftp -d {self.home}"}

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
            **self._settings,
        }
        (self.folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        program, log = shutil.copy(self._program, self.folder), self.folder / "log"
        for path in (self.folder, *self.folder.iterdir()):
            shutil.chown(path, self.user)
        with log.open("w") as output:
            command = [program, "-D", "-e", "-f", self.folder / "config"]
            group = pwd.getpwnam(self.user).pw_gid
            drop = {"user": self.user, "group": group, "extra_groups": []} if os.geteuid() == 0 else {}
            self._process = subprocess.Popen(command, stderr=output, cwd=self.folder, **drop)
        wait_for(lambda: "listening" in log.read_text() or self._process.poll() is not None, "sshd to start")
        assert self._process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder)

    def client_path(self, folder):
        """A PATH whose `ssh` reads only a config in `folder`, by which any host is this server."""
        key = (self.folder / "host.pub").read_text()
        (folder / "known_hosts").write_text(f"under-test {key}")
        settings = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": self.user,
            "IdentityFile": self.folder / "client",
            "IdentityAgent": "none",
            "HostKeyAlias": "under-test",
            "UserKnownHostsFile": folder / "known_hosts",
            "GlobalKnownHostsFile": os.devnull,
            "KexAlgorithms": "curve25519-sha256",  # the default takes ten times as long
        }
        (folder / "ssh_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        (program := folder / "bin" / "ssh").parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder / "ssh_config"} "$@"\n')
        program.chmod(0o755)
        return f"{program.parent}:{os.environ['PATH']}"

    @property
    def known_host(self):
        return f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}"
