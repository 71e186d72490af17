"""Imports crontabs as paused tasks."""
