"""Turning what untimed schedules wait for into runs: one file for each kind in `model/schedules/kinds.py`."""

from duly.transitions.triggers import event, startup

# The scheduler calls each with (tx, now, limit) on every step. It returns True if there may be more to do.
POLLS = (event.poll, startup.poll)
