"""The next deadlines, with their predicted ends."""

from duly.engine.forecast.predict import Prediction, predict
from duly.service.context import TopicService
from duly.service.views import Instant, View
from duly.store.definitions import tasks
from duly.transitions.alerts import deadlines
from duly.transitions.alerts.due_work import chain_of


class NextDeadline(View):
    """When a `finish_by` next falls, and how its work is expected to go."""

    task: str
    at: Instant
    on_time: bool | None = None
    """None if there is no prediction."""
    ends_at: Instant | None = None
    text: str | None = None


class DeadlineService(TopicService):
    def next_deadlines(self, project: str | None, limit: int, *, predicted: bool) -> tuple[list[NextDeadline], int]:
        """Return the earliest deadlines, and how many there are. A prediction simulates the night, which takes time."""
        with self.ctx.read() as tx:
            now, visible = tx.now, self.ctx.visibility(project)
            found = list(deadlines.everything(tx))
            rows = tasks.named(tx, {each.task for each in found})
            found = [it for it in found if visible.covers(rows[it.task].project, it.task)]
            chosen = sorted(found, key=lambda each: (each.after(now), each.key))[:limit]
            chains = {each.task: chain_of(tx, rows[each.task]).values() for each in chosen if predicted}
        predictions: dict[str, Prediction] = {}
        if predicted:
            predictions = {it.deadline.key: it for it in predict(self.ctx.store, chosen, self.ctx.settings.concurrency)}
        views = []
        for each in chosen:
            if prediction := predictions.get(each.key):
                # The text may name any task of the chain.
                sees_all = all(self.ctx.actor.sees(row.project, row.name) for row in chains[each.task])
                views.append(NextDeadline.of(prediction, task=each.task, text=prediction.text if sees_all else None))
            else:
                why = (
                    "It is paused." if rows[each.task].paused_at else "Nothing is due, or there is too little history."
                )
                views.append(NextDeadline.of(task=each.task, at=each.after(now), text=why if predicted else None))
        return views, len(found)
