from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from jobs import scheduler

import duly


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
