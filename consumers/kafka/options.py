"""What a user can choose about a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamnb.consumers.records.schema import Fields, Schema
from streamnb.consumers.serving.spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What is left out of `model`, `fields`, `schema` or `classes` is as the snapshot has it."""

    model: ModelSpec = field(default_factory=ModelSpec)
    fields: Fields | None = None
    #: Columns, their types, an envelope, and the format of values.
    schema: Schema = field(default_factory=Schema)
    #: The only labels to accept.
    classes: Sequence[str] | None = None
    #: A model file to begin with, while there is no snapshot.
    start_from: Path | str | None = None
    #: How many reasons each prediction gives.
    explain: int = 0
    #: Go on even though Kafka has removed labels that the model never learned.
    accept_gap: bool = False
    #: For the labels, events and predictions topics, if they have to be created.
    partitions: int | None = None
    #: Seconds between snapshots.
    snapshot_interval: float = 60.0
    #: Seconds of silence after which the group gives a worker's partitions to the others.
    session_timeout: float = 10.0
