"""The one exception that users see."""


class InputError(Exception):
    """Something the user supplied cannot be used. The message is one line that names the cause."""
