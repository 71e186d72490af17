"""What a form that repairs a run may offer. The commands themselves still check all of it."""

from typing import NamedTuple

from duly.model.tasks.step_paths import is_within
from duly.service.context import TopicService
from duly.service.runs.pinned import pinned
from duly.store.runs import progress


class RepairChoices(NamedTuple):
    repeatable: list[str]
    """The paths of the steps that a retry may begin at."""
    skippable: list[str]
    windowed: bool
    has_newer_revision: bool


class RepairChoiceService(TopicService):
    def repair_choices(self, run_id: int) -> RepairChoices:
        with self.ctx.read() as tx:
            run = self.ctx.run(tx, run_id)
            task, definition = self.ctx.task_of_run(tx, run), pinned(tx, run)
            done = {part.step for part in progress.parts_of(tx, run.id) if part.state == "succeeded" and not part.item}
        steps = [] if definition.task.atomic else [each for each in definition.steps if not each.is_per_item]
        places = {each.path: place for place, each in enumerate(steps)}
        steps.sort(key=lambda each: [places[it.path] for it in (each, *each.ancestors())][::-1])
        approvals = [each.path for each in steps if each.step.approve and each.path not in done]
        skippable = [
            each.path
            for each in steps
            if each.path not in done and not any(is_within(approval, each.path) for approval in approvals)
        ]
        # The tasks that are its steps may have changed too.
        is_outdated = task.revision not in (None, run.revision) or bool(run.options.subtask_revisions)
        return RepairChoices([each.path for each in steps], skippable, definition.windowed, is_outdated)
