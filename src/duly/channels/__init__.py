"""Formats alerts and sends them to mail servers, services and the event log. Nothing here knows the store."""
