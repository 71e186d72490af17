"""Helpers for tests: `context` calls a function directly, and `simulate` runs a scheduler in virtual time."""

from duly.testing.fake_context import FakeContext, context
from duly.testing.simulation import Simulation, simulate

__all__ = ["FakeContext", "Simulation", "context", "simulate"]
