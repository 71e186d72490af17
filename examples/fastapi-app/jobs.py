"""Apart from main.py, so that a job's process need not import FastAPI."""

import asyncio
import os
from pathlib import Path

import duly

HERE = Path(__file__).resolve().parent
scheduler = duly.Scheduler(os.environ.get("DULY_DATABASE_URL", f"sqlite:///{HERE}/duly.db"), concurrency=2)


@scheduler.task(schedule="every 1s", timeout="1m")
def measure(ctx: duly.Context) -> None:
    """Record the machine's load."""
    with (HERE / "load.csv").open("a") as file:
        file.write(f"{ctx.due_at.isoformat()},{os.getloadavg()[0]}\n")


@scheduler.task(retries=2)
async def report() -> dict[str, float]:
    """Sum up the load so far."""
    text = await asyncio.to_thread((HERE / "load.csv").read_text)
    loads = [float(line.split(",")[1]) for line in text.splitlines()]
    return {"readings": len(loads), "peak": max(loads)}
