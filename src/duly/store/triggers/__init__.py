"""What the file and webhook triggers remember, and the runs and keys of external tasks."""
