"""Hides the passwords of URLs in free text."""

import re

from duly.model.secrets import hide_password

_URL = re.compile(r"\b[\w+.-]{1,40}://\S+")


def hide_passwords(text: str) -> str:
    """Hide the passwords of the URLs in any text, such as a command or a diff."""
    return _URL.sub(lambda found: hide_password(found[0]), text) if "://" in text else text
