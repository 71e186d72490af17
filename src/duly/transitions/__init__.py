"""Every change of state, as f(tx, now, ...). Shared by the service and the engine."""
