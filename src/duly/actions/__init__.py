"""Kept for the released import path `duly.actions.context`. The code is in `duly.execution`."""
