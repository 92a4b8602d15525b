"""The errors that a user can put right. Each message is one line that names the cause."""


class UserError(Exception):
    """A wrong option, file or set-up. The command line prints it and exits with status 1."""


class NoLabelColumn(UserError):
    """`likely` is a column that might be meant."""

    def __init__(self, message: str, likely: str | None) -> None:
        super().__init__(message)
        self.likely = likely


class WorkerError(UserError):
    """Going on would be wrong or useless. The message names the cause and the remedy."""


class BadSetting(WorkerError):
    """A live setting that does not exist, or a value that does not suit it."""


class Unavailable(WorkerError):
    """A server does not answer, or not yet: a running worker waits and tries again."""


class SendFailed(Unavailable):
    """The client has given up on some records, so they must be sent again."""


class OutOfRange(WorkerError):
    """A partition does not hold the offset that was asked for."""


class Denied(WorkerError):
    """The broker's ACLs forbid something that was tried."""

    def __init__(self, detail: object) -> None:
        super().__init__(
            f"Kafka denied access ({detail}). Grant the ACLs that docs/operations.md lists."
        )
