"""The loops of a node. Each calls a `step` method, which a test can drive on a virtual clock."""
