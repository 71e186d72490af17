"""The worker of `duly serve`: a process in a session of its own, so that it outlives the service.

The first line of its standard input holds its instructions; the end of input means that the service
has gone, or wants it to go. Then it claims nothing more, finishes what is running, records it and exits.
"""

import gc
import io
import json
import os
import sys
import threading
from queue import SimpleQueue

from duly.app.node import Node
from duly.app.node_log import log_to_stderr
from duly.app.settings import open_store
from duly.app.signals import stop_requests
from duly.execution.process.inheritance import stop_passing_on_signals
from duly.execution.program import NO_PROGRAM
from duly.model.settings import Settings

_OBJECTS_OF_A_BATCH = 10_000  # they die with their batch, so collecting sooner finds nothing


def main() -> None:
    log_to_stderr()
    stop_passing_on_signals()
    # Jobs in threads must not read the pipe as their input.
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with stop_requests() as requests:
        if not (line := pipe.readline()):
            return
        instructions = json.loads(line)
        settings = Settings.model_validate(instructions["settings"])
        store, program = open_store(settings), NO_PROGRAM
        store.replaces = instructions["replaces"]
        if instructions["app"]:
            from duly.app.app_loader import load_program
            from duly.app.scheduler import program_of, use_store

            scheduler = load_program(instructions["app"])
            use_store(scheduler, store, settings)
            program = program_of(scheduler)
        path = sys.path if program.tasks else ()
        node = Node(store, settings, ["worker"], program=program, import_path=path, service=instructions["service"])
        threading.Thread(target=_wait_for_eof, args=(pipe, requests), daemon=True).start()
        gc.freeze()  # going over all that was imported would hold up a run now and then
        gc.set_threshold(_OBJECTS_OF_A_BATCH)
        node.start()
        requests.get()
        node.stop()


def _wait_for_eof(pipe: io.FileIO, requests: SimpleQueue[int]) -> None:
    pipe.read()
    requests.put(0)


if __name__ == "__main__":
    main()
