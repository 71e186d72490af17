"""The pages of docs/reference, from the code. They are the same on every machine and terminal."""

from pathlib import Path

from tools.reference import commands, settings, task_files

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
_NOTICE = "<!-- Written by `make reference`. Change the code, not this page. -->"


def pages() -> dict[Path, str]:
    writers = {"task-files.md": task_files, "commands.md": commands, "settings.md": settings}
    return {FOLDER / name: "\n\n".join([_NOTICE, *writer.blocks()]) + "\n" for name, writer in writers.items()}
