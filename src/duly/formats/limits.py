"""Size limits of input files. Each is far above real use, and is checked before the work that it guards."""

MAX_BYTES = 64 * 2**20
MAX_VALUES = 5_000_000
MAX_DEFINITIONS = 200_000
MAX_DEPTH = 50
MAX_EXPANSION = 100
FREE_EXPANSION = 16 * 2**20
FREE_DEFAULTS = 4 * 2**10
_BYTES_PER_VALUE = 16

TOO_LARGE = f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB. Split it into several files"
TOO_MANY_VALUES = f"the file holds more than the limit of {MAX_VALUES:,} keys and values. Split it into several files"
TOO_MANY_DEFINITIONS = f"the file holds more than the limit of {MAX_DEFINITIONS:,} definitions. Split it"
TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH} levels. Flatten them"
TOO_MANY_DEFAULTS = (
    f"copied into each task, these exceed the limit of {FREE_EXPANSION // 2**20} MiB plus {FREE_DEFAULTS // 2**10} KiB "
    "a task. Keep only what most tasks need, or set the variables in the worker's environment"
)


def passed_expansion(values: int, characters: int, file_size: int) -> str | None:
    """Name the limit that a file passes once shared values are copied to each use, or return None."""
    if values > MAX_VALUES or characters > MAX_BYTES:
        return f"the limit of {MAX_VALUES:,} keys and values or {MAX_BYTES // 2**20} MiB"
    if values * _BYTES_PER_VALUE + characters > FREE_EXPANSION + MAX_EXPANSION * file_size:
        return f"the limit of {FREE_EXPANSION // 2**20} MiB plus {MAX_EXPANSION} times its own size"
    return None
