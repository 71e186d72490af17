"""The log of a node's own process."""

import logging


def log_to_stderr() -> None:
    """Send Duly's own logger to standard error, and no other: a job's logging belongs in the job's log."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(lambda record: record.name != "duly.job")  # failures of functions, for error trackers
    logger = logging.getLogger("duly")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
