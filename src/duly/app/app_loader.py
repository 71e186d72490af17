"""Loading the program that `duly serve --app` names."""

import importlib
import sys
from pathlib import Path

from duly.app.import_guard import loading_app
from duly.app.scheduler import Scheduler
from duly.errors import BadValue


def load_program(reference: str) -> Scheduler:
    """Import and return the Scheduler named by `module:name`, without starting it."""
    written, _, attribute = reference.partition(":")
    module_name = written.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not all(module_name.split(".")):
        raise BadValue(f"--app {reference} names no module. Write module:scheduler, as seen from the working folder.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    token = loading_app.set(True)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # from an import inside the program, which only the traceback can point at
        raise BadValue(f"--app {reference} cannot be imported from {here}: {error}. Write module:scheduler.") from None
    finally:
        loading_app.reset(token)
    found = getattr(module, attribute or "scheduler", None)
    if not isinstance(found, Scheduler):
        known = [name for name, value in vars(module).items() if isinstance(value, Scheduler)]
        fix = f"Write --app {module_name}:{known[0]}." if known else "That module makes none."
        raise BadValue(f"--app {reference} is not a duly.Scheduler. {fix}")
    return found
