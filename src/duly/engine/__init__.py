"""The loops of a node. Each is a thin shell around a step that a test can drive on a virtual clock."""
