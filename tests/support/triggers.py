"""A world's file watchers and trigger monitor, stepped by hand on the world's clock."""

from duly.engine.files.watcher import FileWatcher
from duly.engine.maintenance.trigger_monitor import TriggerMonitor


class Watcher(FileWatcher):
    """The file watcher of one worker. Calling it takes one look at each folder."""

    def __init__(self, world, worker=None):
        worker = worker or world.worker
        settings = world.settings.model_copy(update={"machine": worker.claimant.host})
        super().__init__(world.store, settings, worker, lambda: world.now.timestamp())
        self.world = world

    def __call__(self, after="1m"):
        self.world.after(after)
        self.assign()
        for watch in self.watches.values():
            while watch.step() < 0.1:
                pass
        return self

    def settle(self):
        """Look twice, so that what is there has been unchanged for a minute."""
        return self()()


def monitor(world, node=None, *, serves_web=False):
    """Let a node's monitor do all that is due."""
    step = TriggerMonitor(world.store, world.settings, node or world.worker, serves_web=serves_web).step
    while step() < 0.1:
        pass
    return world


def alerted(world):
    """The subjects of all alerts so far, oldest first."""
    return [alert.subject for alert in reversed(world.alerts())]
