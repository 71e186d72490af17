"""Every setting."""

from collections.abc import Iterator

from duly.formats.schema import SchemaGenerator
from duly.model.settings import Settings
from tools.reference import values
from tools.reference.markdown import code, table

_OPENING = """\
# Reference: settings

Duly reads each setting from these places. The first place that sets it wins.

1. A flag of the [command](commands.md#duly-serve), or a keyword of `duly.Scheduler`.
2. An environment variable: `DULY_` and the name in capitals, as in `DULY_KEEP_RUNS_FOR=7d`. Write lists with commas.
3. The TOML file that `DULY_CONFIG` names. By default that is `~/.config/duly/config.toml` on Linux.

```toml
database_url = "postgresql://duly@db.example.com/duly"
categories = ["default", "heavy"]
keep_runs_for = "7d"
```

A node reads its settings as it starts. Durations and sizes are written as in [task files](task-files.md)."""


def blocks() -> Iterator[str]:
    keys = Settings.model_json_schema(schema_generator=SchemaGenerator)["properties"]
    yield _OPENING
    yield table(
        ["Setting", "Value", "Default", "Meaning"],
        [(code(name), values.allowed(key), values.default(key), key["description"]) for name, key in keys.items()],
    )
