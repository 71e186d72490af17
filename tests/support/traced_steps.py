"""Steps that leave a trace of each time they run, and that fail while a file says so."""


class TracedSteps:
    def __init__(self, folder):
        self.folder = folder
        self._trace = folder / "trace"

    def __call__(self, name, **keys):
        command = f"echo {name} >> {self._trace}; test ! -e {self.folder}/{name}.fails"
        return {"name": name, "command": command, **keys}

    def fail(self, name):
        (self.folder / f"{name}.fails").touch()

    def fix(self, name):
        (self.folder / f"{name}.fails").unlink()

    def ran(self):
        """The steps that have run since the last call."""
        names = self._trace.read_text().split() if self._trace.exists() else []
        self._trace.unlink(missing_ok=True)
        return names


def states(world, run_id):
    return {step.step: step.state for step in world.show_run(run_id).steps}
