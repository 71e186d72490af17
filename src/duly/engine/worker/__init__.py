"""The worker: claims runs, starts their jobs and records their results."""
