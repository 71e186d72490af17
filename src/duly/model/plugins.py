"""The documented import path of `Action`, which lives in `duly.model.actions.plugins`."""

from duly.model.actions.plugins import Action

__all__ = ["Action"]
