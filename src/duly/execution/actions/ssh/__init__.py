"""The `ssh` action: a command on another machine, through the system's OpenSSH client."""
