"""The life of a run: enqueue, claim, finish, then retry or end."""
