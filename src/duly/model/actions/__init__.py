"""The options of actions."""
