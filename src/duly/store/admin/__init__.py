"""The audit trail, backups, health checks and metrics."""
