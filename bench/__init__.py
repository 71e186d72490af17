"""Benchmarks of Duly against its peers. `python -m bench --help` says how to run it."""
