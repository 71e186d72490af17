"""Schedules, triggers and calendars."""
