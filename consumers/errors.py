"""The error that a user can put right."""


class UserError(Exception):
    """A wrong option, file or set-up. Its message is one line that names the cause.

    The command line prints it without a traceback and exits with status 1.
    """
