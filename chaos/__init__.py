"""Real nodes under seeded faults, checked against a witness outside the database. See docs/proof.md."""
