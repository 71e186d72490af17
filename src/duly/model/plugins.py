"""A released import path."""

from duly.model.actions.plugins import Action

__all__ = ["Action"]
