"""The web role: the console and the HTTP API."""
