"""Requests from outside that need no account: webhooks, and the pings of external jobs."""
