"""Opens a file in YAML, TOML or JSON, and hands its text to the parser for that format."""

from pathlib import Path
from typing import Literal

from duly.formats import limits
from duly.formats.document import Document, Unreadable, decode, explain_pasted_text
from duly.formats.json_reader import parse_json

Format = Literal["yaml", "toml", "json"]
FORMATS: dict[str, Format] = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml", ".json": "json"}


def read_bytes(path: Path) -> bytes:
    """Read a file, but at most one byte more than the size limit."""
    with path.open("rb") as file:
        return file.read(limits.MAX_BYTES + 1)


def read_file(path: Path, what: str) -> tuple[bytes, Format]:
    """Return a file's contents and the format that its name implies, or raise Unreadable."""
    try:
        if path.suffix.lower() not in FORMATS:
            path.stat()
            endings = ".yaml, .yml, .toml or .json"
            raise Unreadable(f"the name of {what} ends in {endings}, which decides its format. Rename it")
        return read_bytes(path), FORMATS[path.suffix.lower()]
    except (FileNotFoundError, ValueError):
        raise Unreadable("there is no such file") from None
    except OSError as error:
        raise Unreadable(f"the file cannot be read: {(error.strerror or str(error)).lower()}") from None


def parse(data: str | bytes, format: Format) -> Document:
    text = decode(data)
    try:
        if format == "yaml":
            from duly.formats.yaml_reader import parse_yaml  # PyYAML is slow to import

            return parse_yaml(text)
        if format == "toml":
            from duly.formats.toml_reader import parse_toml

            return parse_toml(text)
        return parse_json(text)
    except Unreadable as error:
        raise explain_pasted_text(error, text) from None
