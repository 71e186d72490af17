"""Timetables, periods and entries."""
