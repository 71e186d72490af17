"""`why` and the forecast."""
