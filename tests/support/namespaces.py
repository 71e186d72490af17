"""Network namespaces on one switch, as machines on a network. The host's own network is not touched."""

import subprocess
from contextlib import ExitStack

import pytest

from tests.support.waiting import need_program


class Namespace:
    """Lives as long as the process that holds it, which ends with its standard input."""

    def __init__(self, stack, address):
        self.address = address
        self._ip = need_program("ip")
        command = ["unshare", "--net", "sh", "-c", "echo made; exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        holder = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        if (said := holder.stdout.readline().strip()) != "made":
            raise OSError(said)
        self.pid = holder.pid
        self.launcher = ["nsenter", f"--target={self.pid}", "--net"]
        """Put this before a command, to run it in here."""
        self.ip("link set lo up")

    def ip(self, *commands):
        for command in commands:
            done = subprocess.run([*self.launcher, self._ip, *command.split()], capture_output=True, text=True)
            if done.returncode:
                raise OSError(f"ip {command}: {done.stderr.strip()}")


class Network:
    """A `server`, which holds the switch, and some `machines`. Skips the test where they cannot be made."""

    def __init__(self, machines):
        self._stack = ExitStack()
        try:
            self.server = Namespace(self._stack, "192.0.2.1")
            self.server.ip("link add switch up type bridge", f"address add {self.server.address}/24 dev switch")
            self.machines = [self._add_machine(f"192.0.2.{number + 2}") for number in range(machines)]
        except OSError as error:
            self.close()
            pytest.skip(f"network namespaces cannot be made here; they need Linux and root: {error}")

    def close(self):
        self._stack.close()

    def cut_off(self, machine):
        """Drop all its packets, both ways. Its link stays up, so neither side is told."""
        self.server.ip(f"link set port{machine.pid} nomaster")

    def connect(self, machine):
        self.server.ip(f"link set port{machine.pid} master switch")

    def _add_machine(self, address):
        machine = Namespace(self._stack, address)
        self.server.ip(f"link add port{machine.pid} up type veth peer name eth0 netns {machine.pid}")
        machine.ip(f"address add {address}/24 dev eth0", "link set eth0 up")
        self.connect(machine)
        return machine
