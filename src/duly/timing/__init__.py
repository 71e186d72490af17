"""Cron, patterns, calendars, plain words and relative times. No I/O and no clock."""
