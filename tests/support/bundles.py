"""Reads task files for the tests of the file formats."""

from pathlib import Path
from textwrap import dedent

from duly.formats.task_files import read_text

SAMPLES = Path(__file__).parent.parent / "unit" / "formats" / "samples"


def read(text, format="yaml", **options):
    text = dedent(text) if isinstance(text, str) else text
    return read_text(text, format=format, source_key="import", label=f"tasks.{format}", **options)


def faults(bundle):
    return [str(problem) for problem in bundle.problems]


def data_of(bundle):
    assert faults(bundle) == []
    definitions = {}
    for entry in bundle.entries:
        definitions.setdefault(entry.kind, {})[entry.name] = entry.spec.to_data()
    return definitions


def tasks_of(bundle):
    return data_of(bundle)["task"]


def sample(format="yaml"):
    return data_of(read((SAMPLES / f"tasks.{format}").read_bytes(), format))
