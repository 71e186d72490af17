"""The command `graph`."""

from typing import Annotated

from duly.cli.common import Commands
from duly.cli.context import services, usage_error
from duly.cli.options import argument, option, task_names
from duly.cli.output.terminal import note, printed_json, say

commands = Commands()


@commands.add("duly graph", "duly graph report --business-date yesterday", "duly graph --run 42")
def graph(
    task: Annotated[
        str | None, argument("TASK", "Only this task, with its upstream and downstream tasks.", task_names)
    ] = None,
    project: Annotated[
        str | None, option("--project NAME", "Only this project's tasks, and those linked to them.")
    ] = None,
    business_date: Annotated[
        str | None, option("--business-date DATE", "Show the states of this date's runs. By default the latest date.")
    ] = None,
    everything: Annotated[bool, option("--all", "Also show tasks that are not linked to any other.")] = False,
    run: Annotated[int | None, option("--run ID", "Show the steps of this run instead.")] = None,
) -> None:
    """Print the dependencies between tasks, as a Mermaid flowchart."""
    if run is not None and (task or project or business_date or everything):
        usage_error("--run shows the steps of one run, and cannot be combined with a task or other options.")
    if task and project:
        usage_error("Name a task or a --project, not both.")
    if run is None:
        found = services.graphs.graph(task, project=project, business_date=business_date, all=everything)
    else:
        found = services.graphs.run_graph(run)
    if printed_json(found):
        return
    for line in found.mermaid().splitlines():
        say(line)
    if not found.nodes and not everything:
        note(f"Run {run} has no steps." if run else "No task waits for another. --all shows the tasks anyway.")
