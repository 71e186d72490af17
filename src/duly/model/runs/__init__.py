"""A run's states, options, outcome and log."""
