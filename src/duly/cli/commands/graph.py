"""The command `graph`."""

from typing import Annotated

from duly.cli.common import Commands
from duly.cli.context import services, usage_error
from duly.cli.options import argument, option, task_names
from duly.cli.output.terminal import note, printed_json, say

commands = Commands()


@commands.add("duly graph", "duly graph report --business-date yesterday", "duly graph --run 42")
def graph(
    task: Annotated[str | None, argument("TASK", "Only this task, and all before and after it.", task_names)] = None,
    project: Annotated[str | None, option("--project NAME", "Only this project's tasks and their neighbours.")] = None,
    business_date: Annotated[
        str | None, option("--business-date DATE", "Whose runs give the states. By default the latest.")
    ] = None,
    everything: Annotated[bool, option("--all", "Also the tasks that nothing joins.")] = False,
    run: Annotated[int | None, option("--run ID", "The steps of this run instead.")] = None,
) -> None:
    """Print what waits for what, as a Mermaid flowchart."""
    if run is not None and (task or project or business_date or everything):
        usage_error("--run shows the steps of one run, and goes with nothing else.")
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
