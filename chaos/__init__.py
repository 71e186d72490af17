"""Chaos test: injects seeded faults into real nodes, then checks the store against a log. See docs/proof.md."""
