import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from database import Session, User
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from jobs import remind, report, scheduler
from sqlalchemy.exc import IntegrityError

import duly

REMIND_AFTER = timedelta(days=float(os.environ.get("REMIND_AFTER_DAYS", 3)))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with scheduler:
        yield


app = FastAPI(lifespan=lifespan)


# The scheduler's methods block, so these are plain functions, which FastAPI runs in threads.
@app.post("/users/{email}", status_code=201)
def sign_up(email: str) -> None:
    """The user and the reminder are saved together, or neither is."""
    try:
        with Session.begin() as session:
            session.add(User(email=email))
            scheduler.run(remind, params={"email": email}, due=REMIND_AFTER, key=f"remind:{email}", connection=session)
    except IntegrityError:
        raise HTTPException(409, "This address has signed up already.") from None


@app.post("/users/{email}/confirm", status_code=204)
def confirm(email: str) -> None:
    with Session.begin() as session:
        if (user := session.get(User, email)) is None:
            raise HTTPException(404, "This address has not signed up.")
        user.confirmed = True
        with suppress(duly.NotFound):  # it has been sent
            scheduler.cancel(key=f"remind:{email}", connection=session)


@app.post("/reports", status_code=202)
def order_report() -> duly.RunView:
    return scheduler.run(report)


@app.get("/runs/{run_id}")
def show_run(run_id: int) -> duly.RunDetail:
    return scheduler.show_run(run_id)


@app.exception_handler(duly.NotFound)
def not_found(request: Request, error: duly.NotFound) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 404)
