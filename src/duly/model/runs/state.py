"""The words for where a task or a run stands, as they are stored and shown."""

from typing import Literal, get_args

TaskState = Literal["unscheduled", "scheduled", "running", "paused", "completed", "error"]
RunState = Literal["queued", "running", "succeeded", "failed", "cancelled", "skipped", "missed"]
Level = Literal["error", "warning", "notice", "info", "debug", "trace"]
Origin = Literal["schedule", "event", "timetable", "hand", "catch_up", "backfill", "reaction"]
Role = Literal["scheduler", "worker", "web"]

PENDING: tuple[RunState, ...] = ("queued", "running")
LEVELS: tuple[Level, ...] = get_args(Level)
USUAL_LEVELS: tuple[Level, ...] = ("error", "warning", "notice", "info")
