"""Python runs this as it starts, in each process that has this folder on its PYTHONPATH."""

import os

if clock := os.environ.get("CHAOS_CLOCK"):
    from chaos.clock import follow

    follow(clock)

if (guards := os.environ.get("CHAOS_WITHOUT")) and "DULY_DATABASE_URL" in os.environ:
    from chaos.sabotage import take_out

    for guard in guards.split(","):
        take_out(guard, setattr)
