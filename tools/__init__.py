"""Chores of the repository. None of this is in the wheel."""
