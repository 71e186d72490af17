"""The options of each action, one file each. The fields of `spec.ActionSpec` are the table of all actions."""
