"""Size limits of input files. Each is far above real use, and is checked before the work that it guards."""

MAX_BYTES = 64 * 2**20
MAX_VALUES = 5_000_000
MAX_DEFINITIONS = 200_000
MAX_DEPTH = 50

TOO_LARGE = f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB. Split it into several files"
TOO_MANY_VALUES = f"the file holds more than the limit of {MAX_VALUES:,} keys and values. Split it into several files"
TOO_MANY_DEFINITIONS = f"the file holds more than the limit of {MAX_DEFINITIONS:,} definitions. Split it"
TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH} levels. Flatten them"
