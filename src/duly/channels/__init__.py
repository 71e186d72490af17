"""Wording alerts and handing them to mail servers, services and the event log. Nothing here knows the store."""
