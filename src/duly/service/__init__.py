"""The operations that users can ask for, with permission checks and the audit trail."""
