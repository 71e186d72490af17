"""Python runs this as it starts, in each process that has this folder on its PYTHONPATH."""

import os

if clock := os.environ.get("CHAOS_CLOCK"):
    from chaos.clock import install

    install(clock)

if (guards := os.environ.get("CHAOS_WITHOUT")) and "DULY_DATABASE_URL" in os.environ:
    from chaos.sabotage import disable

    for guard in guards.split(","):
        disable(guard, setattr)
