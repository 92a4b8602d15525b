"""What can go wrong between a worker and Kafka. Each message is one line, fit to show a user."""

from streamnb.consumers.errors import UserError


class WorkerError(UserError):
    """Going on would be wrong or useless. The message names the cause and the remedy."""


class Unavailable(WorkerError):
    """Kafka does not answer, or not yet: a running worker waits and tries again."""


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
