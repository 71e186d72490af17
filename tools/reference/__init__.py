"""The pages of docs/reference and the table of types, from the code. They are the same on every machine."""

from pathlib import Path

from tools.reference import commands, copy_types, settings, task_files

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
ACTIONS = FOLDER.parent / "actions.md"
_NOTICE = "<!-- Written by `make reference`. Change the code, not this page. -->"


def pages() -> dict[Path, str]:
    writers = {"task-files.md": task_files, "commands.md": commands, "settings.md": settings}
    whole = {FOLDER / name: "\n\n".join([_NOTICE, *writer.blocks()]) + "\n" for name, writer in writers.items()}
    return whole | {ACTIONS: copy_types.with_table(ACTIONS.read_text(encoding="utf-8"))}
