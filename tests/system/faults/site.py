"""A store, the real nodes that serve it, and a folder that their jobs work in."""

from datetime import UTC, datetime

from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from tests.support.processes import NodeProcess
from tests.support.waiting import wait_for

HELD = "echo $$ >> $DULY_TASK.pids; until [ -e $DULY_TASK.release ]; do sleep 0.05; done"
"""A command that runs until `release`."""


class Site(Service):
    """Has all of the service's methods. Its nodes have the usual lease unless a test shortens it."""

    def __init__(self, url, folder, **settings):
        self.url, self.folder, self._shared = url, folder, settings
        self.store = Store(url, schema=settings.get("db_schema"))
        self.started = []
        super().__init__(self.store, Settings(database_url=url, **settings))

    def close(self):
        for node in self.started:
            node.close()
            print(f"--- {node.name}\n{node.log}")
        self.store.close()

    def save(self, shared=None, /, **tasks):
        defaults = {"timezone": "UTC", "cwd": str(self.folder)}
        return self.define({"defaults": defaults, **(shared or {}), "tasks": tasks})

    def serve(self, *files, url=None, **options):
        node = NodeProcess(url or self.url, self.folder, f"node{len(self.started)}", **self._shared, **options)
        self.started.append(node)
        return node.start(*files)

    def serve_as_usual(self, **options):
        """One node on SQLite, and two on PostgreSQL."""
        return [self.serve(**options) for _ in range(1 if self.url.startswith("sqlite") else 2)]

    def view_of(self, node):
        """Once the node's present service and worker have both joined."""

        def joined():
            worker = node.worker()
            views = [view for view in self.nodes() if worker and view.worker_pid == worker.pid]
            return next((view for view in views if view.pid == node.service.pid), None)

        return wait_for(joined, f"{node.name} to join")

    def node_of(self, run):
        return next(node for node in self.started if run.worker.startswith(f"{node.name}-"))

    def latest(self, task):
        return next(iter(self.runs(task, limit=1)), None)

    def ended(self, task):
        return wait_for(lambda: (run := self.latest(task)) and run.ended_at and run, f"a run of {task} to end")

    def caught_up(self, task):
        """The runs of a frequent task up to the present, oldest first, once they have all ended."""
        now = datetime.now(UTC)
        last = wait_for(lambda: (run := self.latest(task)) and run.due_at >= now and run, f"{task} to be due again")

        # The task goes on, since a pause would hold the runs that are still queued.
        def ended():
            runs = [run for run in self.runs(task, limit=1000) if run.due_at <= last.due_at]
            return all(run.ended_at for run in runs) and sorted(runs, key=lambda run: run.due_at)

        return wait_for(ended, f"the runs of {task} to end")

    def lines(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []

    def instants(self, name):
        return list(map(datetime.fromisoformat, self.lines(name)))

    def holding(self, task):
        """The run of a HELD command, once that has started."""
        wait_for(lambda: self.lines(f"{task}.pids"), f"{task} to start")
        return self.latest(task)

    def release(self, task):
        (self.folder / f"{task}.release").touch()
