"""Field types and error messages that all definitions share."""
