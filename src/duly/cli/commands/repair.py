"""The commands for a run that has gone wrong or waits for a person: `retry`, `mark`, `approve` and `reject`."""

from typing import Annotated, Literal

from duly.cli.commands.run import Wait, report_queued
from duly.cli.common import Changing, Commands
from duly.cli.context import services
from duly.cli.options import Reason, RunId, argument, option
from duly.cli.output.terminal import note, show_result

commands = Commands()

SkipData = Annotated[bool, option("--skip-data", "Accept that the watermark moves past data that was not read.")]
Step = Annotated[str | None, option("--step STEP", "Refuse if the run waits at another step.")]


@commands.add(
    "duly retry 42 --wait",
    "duly retry 42 --from extract",
    "duly retry 42 --skip notify --reason 'sent by hand'",
    kind=Changing,
)
def retry(
    run_id: RunId,
    latest: Annotated[bool, option("--latest", "Use the deployed revision instead of the run's original one.")] = False,
    from_step: Annotated[
        str | None, option("--from STEP", "Repeat this step and those that depend on it, even if the run succeeded.")
    ] = None,
    skip: Annotated[
        list[str] | None, option("--skip STEP", "Continue as if this step had succeeded. May be repeated.")
    ] = None,
    skip_data: SkipData = False,
    reason: Reason = None,
    wait: Wait = False,
) -> None:
    """Retry an ended run, starting at its failed step or items."""
    from_now_on = services.logs.log_follower(run=run_id) if wait else None
    run = services.retries.retry(
        run_id, latest=latest, from_step=from_step, skip=skip or (), skip_data=skip_data, reason=reason
    )
    report_queued(run, wait, from_now_on)


@commands.add("duly mark 42 succeeded --reason 'loaded by hand'", kind=Changing)
def mark(
    run_id: RunId,
    state: Annotated[Literal["succeeded", "failed"], argument("STATE", "The state to give it: succeeded or failed.")],
    reason: Annotated[str, option("--reason TEXT", "Why you change the state. It is saved with the run.")],
    skip_data: SkipData = False,
) -> None:
    """Mark an ended run as succeeded or failed.

    The run's events and the task's state are updated to match.
    """
    run = services.marks.mark(run_id, state, reason=reason, skip_data=skip_data)
    show_result(run, f"Marked run {run.id} of {run.task} {run.state}.")
    for text in run.notes:
        note(text)


@commands.add("duly approve 42 --reason 'totals checked'", kind=Changing)
def approve(run_id: RunId, step: Step = None, reason: Reason = None, wait: Wait = False) -> None:
    """Approve a run that waits for an approval, so that it continues."""
    from_now_on = services.logs.log_follower(run=run_id) if wait else None
    report_queued(services.approvals.approve(run_id, step=step, reason=reason), wait, from_now_on, "Approved")


@commands.add("duly reject 42 --reason 'the totals are wrong'", kind=Changing)
def reject(run_id: RunId, step: Step = None, reason: Reason = None) -> None:
    """Cancel a run that waits for an approval."""
    run = services.approvals.reject(run_id, step=step, reason=reason)
    show_result(run, f"Rejected run {run.id} of {run.task}. Its later steps do not run.")
