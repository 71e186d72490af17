import re

from duly.model.secrets import hide_password

_URL = re.compile(r"\b[\w+.-]{1,40}://\S+")


def hide_passwords(text: str) -> str:
    """Any text, such as a command or a diff, with the passwords of the URLs in it hidden."""
    return _URL.sub(lambda found: hide_password(found[0]), text) if "://" in text else text
