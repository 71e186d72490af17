"""Apart from main.py, so that a job's process need not import FastAPI."""

import asyncio
import os
from pathlib import Path

import database

import duly

HERE = Path(__file__).resolve().parent
scheduler = duly.Scheduler(database.URL, concurrency=8)


def send_mail(to: str, subject: str) -> None:
    """Stands in for a mail service."""
    with (HERE / "sent.csv").open("a") as file:
        file.write(f"{to},{subject}\n")


@scheduler.task(concurrency=4, retries={"count": 3, "delay": "10m"}, keep_runs=100_000)
def remind(email: str) -> None:
    """Ask a user to confirm their address."""
    send_mail(email, "Please confirm your address")


@scheduler.task(schedule="every 1s", timeout="1m")
def measure(ctx: duly.Context) -> None:
    """Record the machine's load."""
    with (HERE / "load.csv").open("a") as file:
        file.write(f"{ctx.due_at.isoformat()},{os.getloadavg()[0]}\n")


@scheduler.task(isolation="loop", retries=2, timeout="1m")
async def report() -> dict[str, float]:
    """Sum up the load so far."""
    text = await asyncio.to_thread((HERE / "load.csv").read_text)
    loads = [float(line.split(",")[1]) for line in text.splitlines()]
    return {"readings": len(loads), "peak": max(loads)}
