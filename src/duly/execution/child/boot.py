"""The script that starts a module of this package. It loads Duly by its path, as the interpreter may lack it."""

import importlib.util
import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Duly runs functions on Python 3.11 or later. Run this one as a command instead")
    if not sys.flags.safe_path:
        del sys.path[0]
    spec = importlib.util.spec_from_file_location("duly", os.path.normpath(__file__ + "/../../../__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules["duly"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["duly"])
    importlib.import_module("duly.execution.child." + sys.argv[1]).main(*sys.argv[2:])
