"""A released import path."""

from duly.execution.context import Context, Window

__all__ = ["Context", "Window"]
