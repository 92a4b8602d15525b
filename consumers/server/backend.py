"""What a server needs from the place that keeps its labels and settings."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.server.window import Window


class Refused(UserError):
    """A request's message cannot be used. `index` is its place in the request."""

    def __init__(self, index: int, refusal: Refusal) -> None:
        super().__init__(refusal.detail)
        self.index, self.refusal = index, refusal


class Backend(Protocol):
    """All its methods but `status` wait for I/O. One thread calls them, and only it changes the
    model."""

    #: What predictions call the model.
    model_name: str | None
    #: Another takes its place after a rebuild.
    replica: Replica
    #: Why nothing can be written just now, if that is known without trying.
    outage: str | None
    window: Window

    def append(self, requests: Sequence[Sequence[Message]]) -> list[Refused | None]:
        """Makes the labels of each request durable, or says why not. Raises Unavailable."""

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        """Makes them durable, and puts them into force. Raises Unavailable."""

    def refresh(self) -> bool:
        """Takes in what other processes have changed, and says whether more of that is waiting."""

    def status(self) -> dict[str, Any]: ...

    def close(self, is_sound: bool) -> None:
        """Nothing is to be saved of a model that is not sound."""
