"""Adds `marker: {folder: exports}`, which writes a file that tells readers of a folder that a run's output is there."""

from pathlib import Path

from duly.actions.context import Context
from duly.model.plugins import Action


class Marker(Action):
    folder: str
    """The folder to mark."""

    def describe(self) -> str:
        return f"mark {self.folder} as ready"

    def preview(self, ctx: Context) -> list[str]:
        return [f"write {self._path(ctx)}"]

    def run(self, ctx: Context) -> str:
        path = self._path(ctx)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{ctx.due_at.isoformat()}\n")
        ctx.count(written=1)
        return str(path)

    def undo(self, ctx: Context) -> None:
        self._path(ctx).unlink(missing_ok=True)

    def _path(self, ctx: Context) -> Path:
        return ctx.folder / self.folder / f"_READY-{ctx.run_id}"
