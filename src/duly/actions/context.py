"""The released import path of `Context` and `Window`, which live in `duly.execution.context`."""

from duly.execution.context import Context, Window

__all__ = ["Context", "Window"]
