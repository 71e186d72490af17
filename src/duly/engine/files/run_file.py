"""Checks a run's file as an attempt starts and ends."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from duly.engine.files.names import short_hash
from duly.errors import BadValue
from duly.execution.output import storable
from duly.execution.project_access import access_of
from duly.execution.watched_folder import FileVersion, locate, read_version
from duly.model.runs.options import FileOrigin
from duly.model.runs.outcome import Outcome
from duly.model.secrets import Secrets
from duly.store.transaction import Tx
from duly.store.triggers import seen_files
from duly.transitions.runs.claimed import Claim

Fenced = Callable[[Callable[[Tx], Any]], Any]
"""Calls a function in a transaction, while the claim is still this worker's."""


def run_on_file(claim: Claim, file: FileOrigin, fenced: Fenced, execute: Callable[[str], Outcome]) -> Outcome:
    """Call `execute` with the file's path, unless that path holds other contents now, which get a run of their own."""
    run, known, access = claim.run, FileVersion(file.stamp, file.digest), access_of(claim.limits)
    secrets = Secrets(access)
    try:
        path = locate(file.glob, claim.task.folder, claim.task.cwd, secrets, access).path(file.name)
        found = None if run.options.undo_only else read_version(path, access, known)
    except (BadValue, OSError) as error:
        return Outcome("failed", "could_not_start", storable(secrets.mask(f"Its file cannot be read: {error}")))
    shown, key = storable(secrets.mask(path)), short_hash(file.name)

    def forget(tx: Tx) -> None:
        if row := seen_files.of_task(tx, run.task, key):
            seen_files.delete_if_of_run(tx, row, run.id)

    if found is None:
        if run.attempt > 1:  # an earlier attempt may have moved it
            return execute(path)
        hint = "If only some workers see that folder, give the task a 'host' or a 'category'."
        return Outcome("failed", "file_gone", f"{shown} was gone when the run started. {hint}")
    latest = fenced(lambda tx: seen_files.of_task(tx, run.task, key))
    if found.digest != file.digest or (latest and latest.run_id != run.id):
        message = f"{shown} has been replaced since this run was queued. Its new contents get a run of their own."
        if run.attempt > 1:  # a skip would hide the earlier failure
            return Outcome("failed", "file_changed", message)
        fenced(forget)  # it may yet be written back as it was
        return Outcome("skipped", "file_changed", message)
    outcome = execute(path)
    # The same file may be delivered again before the next scan could see that this one has gone.
    with suppress(OSError, BadValue):
        if outcome.state == "succeeded" and read_version(path, access, found) is None:
            fenced(forget)
    return outcome
