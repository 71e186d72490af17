"""The commands `export` and `import`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from duly.cli.commands.definitions import show_applied
from duly.cli.common import Changing, Command, Commands
from duly.cli.context import creates_store, needs_no_node, services, usage_error, wants_json
from duly.cli.options import AnyTasks, DryRun, Overwrite, Reason, argument, option, words
from duly.cli.output.format import backticked
from duly.cli.output.terminal import confirm, note, show_file, warn
from duly.errors import Refused

commands = Commands()
_STDIN = Path("-")
_IMPORTED = ("yaml", "json", "toml", "csv", "crontab", "system-crontab")
_IMPORTED_HELP = f"One of {', '.join(_IMPORTED)}. By default it is detected from the file name."
_EXPORTED = ("yaml", "json", "csv")
_EXPORTED_HELP = "yaml, json or csv. By default the extension of --output, or else yaml."


@commands.add("duly export > tasks.yaml", "duly export backup report --output tasks.csv", kind=Command)
def export(
    tasks: AnyTasks = None,
    format: Annotated[str | None, option("--format FORMAT", _EXPORTED_HELP, words(*_EXPORTED))] = None,
    output: Annotated[Path | None, option("--output -o FILE", "Write to this file.")] = None,
    as_json: Annotated[bool, option("--json", "The same as --format json.")] = False,
) -> None:
    """Export tasks with their dependencies, or export all definitions.

    Secrets are exported as references, not as values.
    """
    if as_json and format not in (None, "json"):
        usage_error("Give --json or --format, not both.")
    services.context.store.require()
    _write(services.import_export.export(*tasks or (), format=format or _format_for(output, as_json)), output)


@commands.add(
    "duly import exported.yaml --dry-run",
    "duly import /etc/crontab --format system-crontab --host web1 --prefix web1",
    "duly import my.cron --format crontab --output tasks.yaml",
    kind=Changing,
)
def import_(
    files: Annotated[list[Path], argument("FILE...", "The files, or - for standard input.")],
    format: Annotated[str | None, option("--format FORMAT", _IMPORTED_HELP, words(*_IMPORTED))] = None,
    output: Annotated[
        Path | None, option("--output -o FILE", "Write a task file instead of importing. Use - for standard output.")
    ] = None,
    host: Annotated[str | None, option("--host NAME", "Run a crontab's tasks only on this machine.")] = None,
    project: Annotated[str | None, option("--project NAME", "Put a crontab's tasks in this project.")] = None,
    prefix: Annotated[str | None, option("--prefix TEXT", "Add this prefix to the names of a crontab's tasks.")] = None,
    dry_run: DryRun = False,
    overwrite: Overwrite = False,
    reason: Reason = None,
) -> None:
    """Import exported files, spreadsheets or crontabs, all or nothing.

    Tasks from a crontab start paused, so that no job runs twice while it is still in the crontab.
    """
    from duly.formats.limits import MAX_BYTES

    creates_store()
    if len(files) > 1 and (output or _STDIN in files):
        usage_error("With --output or standard input, you can import only one file.")
    service = services.import_export
    placement = {"host": host, "project": project, "prefix": prefix}
    if output:
        _convert(files[0], format, _STDIN if dry_run else output, _format_for(output, wants_json()), placement)
        return
    options: dict[str, Any] = {"dry_run": dry_run, "overwrite": overwrite, "reason": reason, **placement}
    if files == [_STDIN]:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        applied = service.import_text(data, format, "stdin", **options)
    else:
        applied = service.import_files(*files, format=format, **options)
    show_applied(applied)
    is_crontab = format.lower().endswith("crontab") if format else any(".cron" in file.suffix.lower() for file in files)
    if applied.changes and not dry_run and is_crontab:
        note("The tasks are paused. Take each line out of the crontab, and then `duly resume` its task.")


def _convert(file: Path, format: str | None, output: Path, to: str, placement: dict[str, str | None]) -> None:
    needs_no_node()
    path = "/dev/stdin" if file == _STDIN else file
    text = services.import_export.convert(path, format, to=to, on_warning=warn, **placement)
    if output != _STDIN and output.is_file() and output.stat().st_size:
        confirm(f"This replaces the file {output}.")
    _write(text, output)
    if output != _STDIN:
        command = backticked("import" if to == "csv" else "apply", output)
        note(f"The store is unchanged. Review the file, and then run {command}.")


def _format_for(output: Path | None, as_json: bool) -> str:
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    if suffix == "toml":
        raise Refused("Duly reads TOML but does not write it. Name the file .yaml, .json or .csv.")
    return suffix if suffix in _EXPORTED else "json" if as_json else "yaml"


def _write(text: str, output: Path | None) -> None:
    if output is None or output == _STDIN:
        show_file(text)
        return
    try:
        output.write_bytes(text.encode())
    except OSError as error:
        raise Refused(f"{output} cannot be written: {error.strerror}. Choose another --output.") from None
    note(f"Wrote {output}.")
