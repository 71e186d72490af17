"""Running one attempt: its steps, actions and processes. Nothing here imports the store."""
