"""Forecasts runs by applying the real rules to a copy of the store, on a virtual clock."""
