"""Runs one attempt: its steps, actions and processes. It starts in `execute`, and never imports the store."""
