"""The report: did the work of a span of time happen, and what needs a person. It only reads."""
