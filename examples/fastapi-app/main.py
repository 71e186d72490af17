import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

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


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with scheduler:
        yield


app = FastAPI(lifespan=lifespan)


# The scheduler's methods block, so these are plain functions, which FastAPI runs in threads.
@app.post("/reports", status_code=202)
def order_report() -> duly.RunView:
    return scheduler.run("report")


@app.get("/runs/{run_id}")
def show_run(run_id: int) -> duly.RunDetail:
    return scheduler.show_run(run_id)


@app.exception_handler(duly.NotFound)
def not_found(request: Request, error: duly.NotFound) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 404)
