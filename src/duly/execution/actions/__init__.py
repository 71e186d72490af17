"""The code that runs each action, one file or folder each. Their options are in `duly.model.actions`."""
