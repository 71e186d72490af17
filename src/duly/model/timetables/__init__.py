"""Timetables and their periods."""
