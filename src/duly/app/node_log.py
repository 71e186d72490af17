import logging


def log_to_stderr() -> None:
    """Only Duly's own logger: a job's logging belongs in the job's log."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("duly")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
