"""All SQL and the migrations. No rules."""
