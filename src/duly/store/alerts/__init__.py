"""The alert outbox and the queries for monitoring."""
