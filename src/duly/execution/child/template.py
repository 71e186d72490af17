"""The loop of a template: a process that has imported a module, calls no function, and forks warm children."""

import ctypes
import gc
import os
import socket
import sys

from duly.execution.process import posix, protocol


def serve_forks(fd: int, sources: list[str]) -> bool:
    """Serve the worker on `fd`. Returns True in each fork, whose own socket is then at `fd`.

    Returns False if the worker wants this process itself as a child. It forks only while the `sources` are unchanged.
    """
    connection = socket.socket(fileno=fd)
    connection.setblocking(True)  # the import may have set a default timeout
    versions, mark = _versions(sources), _mark_in_memory()
    gc.freeze()  # a collection in a fork would write to every page, and so copy it
    while True:
        data, fds, _, _ = socket.recv_fds(connection, protocol.TO_TEMPLATE, 3)
        match data.split():
            case [b"fork", new_mark]:
                pid = _fork() if _versions(sources) == versions else None
                if pid == 0:
                    _separate(dict(zip((1, 2, connection.detach()), fds, strict=True)))
                    mark.raw = os.environb[posix.MARK.encode()] = new_mark
                    return True
                protocol.send(fd, (pid,))
                for each in fds:
                    os.close(each)
            case [b"reap", number]:
                protocol.send(fd, tuple(posix.reap(int(number)) or ()))
            case [b"forget", number]:
                posix.reap(int(number))
            case [b"stay"]:
                connection.detach()
                gc.unfreeze()
                return False
            case _:
                os._exit(0)  # the import's exit handlers run in the forks


def _fork() -> int | None:
    try:
        return os.fork()
    except OSError:  # the worker then starts a new process, and reports why that fails
        return None


def _separate(replacements: dict[int, int]) -> None:
    """Give a new fork its own session, descriptors and random numbers."""
    os.setsid()
    for number, new in {**replacements, 0: os.open(os.devnull, os.O_RDWR)}.items():
        os.dup2(new, number, inheritable=number <= 2)
        os.close(new)
    if numpy := sys.modules.get("numpy.random"):  # Python does this for `random`
        numpy.seed()


def _mark_in_memory() -> "ctypes.Array[ctypes.c_char]":
    """Return the mark's bytes where the worker reads them. To set a variable does not change /proc/PID/environ."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    return (ctypes.c_char * len(os.environ[posix.MARK])).from_address(getenv(posix.MARK.encode()))


def _versions(paths: list[str]) -> list[tuple[int, int, int]] | None:
    try:
        return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in map(os.stat, paths)]
    except OSError:
        return None
