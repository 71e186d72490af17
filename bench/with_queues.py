"""Draining a queue with the fastest Python peer on each store: huey on SQLite, and pgqueuer on PostgreSQL."""

import asyncio
import time

from bench import stopwatch


def drain(url: str, count: int) -> float:
    if url.startswith("sqlite"):
        return _huey(url.removeprefix("sqlite:///"), count)
    import uvloop

    rate: float = uvloop.new_event_loop().run_until_complete(_pgqueuer(url, count))
    return rate


def _huey(path: str, count: int) -> float:
    from huey import SqliteHuey

    enqueue = SqliteHuey(filename=path, fsync=False, results=False).task(name="note")(stopwatch.record_start)
    for _ in range(count):
        enqueue(0)
    launched = time.time()
    durable = SqliteHuey(filename=path, fsync=True, results=False)
    durable.task(name="note")(stopwatch.record_start)
    durable.create_consumer(workers=1, periodic=False, initial_delay=0.01, max_delay=0.05).start()
    return stopwatch.rate_since(launched, count)


async def _pgqueuer(url: str, count: int) -> float:
    import asyncpg
    from pgqueuer import PgQueuer
    from pgqueuer.db import AsyncpgDriver
    from pgqueuer.queries import Queries

    connection = await asyncpg.connect(url)
    driver = AsyncpgDriver(connection)
    await Queries(driver).install()
    await Queries(driver).enqueue(["note"] * count, [None] * count, [0] * count)
    await connection.execute("ANALYZE")
    queuer = PgQueuer(driver)

    async def note(_: object) -> None:
        stopwatch.record_start(0)

    queuer.entrypoint("note")(note)
    launched = time.time()
    working = asyncio.create_task(queuer.qm.run(batch_size=1000))
    rate = await asyncio.to_thread(stopwatch.rate_since, launched, count)
    working.cancel()
    return rate
