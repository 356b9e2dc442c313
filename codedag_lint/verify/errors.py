"""Why no answer can be given."""


class VerifyError(Exception):
    """The message is for the user. It says nothing about whether the results match."""
