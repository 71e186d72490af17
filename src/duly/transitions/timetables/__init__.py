"""Turning timetable entries into runs."""
