"""What a person does to a run that has gone wrong or waits: marks, partial retries and approvals."""
