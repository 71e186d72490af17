"""Turning what untimed schedules wait for into runs: one file for each kind in `model/schedules/kinds.py`."""

from duly.transitions.triggers import event, startup

# The scheduler calls each with (tx, now, limit) on every step. It returns True if there may be more to do.
# Files are not polled here, but by a worker (`engine/files`); webhooks and pings arrive at a web node.
POLLS = (event.poll, startup.poll)
