"""What a person can ask for, with permissions and audit."""
