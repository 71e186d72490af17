"""Date and time arithmetic: cron, day patterns, business days, durations and relative times. No I/O and no clock."""
