"""Types, and the checks and conversions that take a value from one type to another."""
