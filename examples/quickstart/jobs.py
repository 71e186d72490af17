"""The Python jobs of tasks.yaml. After changing one, `duly reload` makes the worker see it."""

import shutil

import duly


def disk_space(path: str) -> dict:
    """Gets the task's `params` as keywords. What it returns is the run's result."""
    usage = shutil.disk_usage(path)
    return {"path": path, "free_gb": round(usage.free / 1e9, 1)}


def disk_report(ctx: duly.Context) -> None:
    # A run by hand has no cause.
    space = ctx.cause["result"] if ctx.cause else disk_space("/")
    ctx.log.info("%s has %s GB free.", space["path"], space["free_gb"])


def count_seconds(ctx: duly.Context) -> None:
    """A real job would read the rows of its window. Here each second stands for a row."""
    seconds = round((ctx.window.end - ctx.window.start).total_seconds())
    ctx.log.info("%s holds %d seconds.", ctx.window, seconds)
    ctx.count(read=seconds, written=seconds)
