"""Health, nodes, locks, metrics and backups."""
