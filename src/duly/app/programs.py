"""Finding the Scheduler of a program, for `serve --app`."""

import importlib
import sys
from pathlib import Path

from duly.app.scheduler import Scheduler
from duly.errors import BadValue, DulyError


def load_program(reference: str) -> Scheduler:
    module_name, _, attribute = reference.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        module = importlib.import_module(module_name)
    except DulyError:
        raise
    except (ModuleNotFoundError, ValueError, TypeError) as error:
        if isinstance(error, ModuleNotFoundError) or not module_name or module_name.startswith("."):
            raise BadValue(
                f"--app {reference} cannot be imported from {here}: {error}. Write module:scheduler."
            ) from None
        raise
    found = getattr(module, attribute or "scheduler", None)
    if not isinstance(found, Scheduler):
        known = [name for name, value in vars(module).items() if isinstance(value, Scheduler)]
        mend = f"Write --app {module_name}:{known[0]}." if known else "That module makes none."
        raise BadValue(f"--app {reference} is not a duly.Scheduler. {mend}")
    found.stop()  # the module may have started it on import, and the node that serves it is ours
    return found
