"""What a user can choose about a worker."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.records.schema import Fields, Schema
from streamnb.consumers.serving.spec import ModelSpec

Start = Literal["earliest", "latest"] | datetime


def check_start(start: Start) -> None:
    if isinstance(start, datetime):
        if start.timestamp() > time.time():
            raise WorkerError(f"--start {start.isoformat()} is in the future.")
    elif start not in ("earliest", "latest"):
        raise WorkerError(f"start is 'earliest', 'latest' or a datetime, not {start!r}.")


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
    #: Where a group with no offsets begins answering. Earlier labels are still learned.
    start: Start = "earliest"
    #: Fields to copy into each prediction, and headers to copy onto its record; ["*"] for all.
    keep: Sequence[str] = ()
    keep_headers: Sequence[str] = ()
    #: Give only this many of the likeliest classes.
    top_k: int | None = None
    #: (outcome, topic): events with that verdict, or else that prediction, are also answered there.
    routes: Sequence[tuple[str, str]] = ()
    #: Write answers and offsets in one transaction.
    exactly_once: bool = False

    def __post_init__(self) -> None:
        check_start(self.start)
        if self.top_k is not None and self.top_k < 1:
            raise WorkerError("--top-k must be at least 1.")
        if isinstance(self.keep, str) or isinstance(self.keep_headers, str):
            raise WorkerError("keep and keep_headers each take a list of names.")
        if any(isinstance(route, str) for route in self.routes):
            raise WorkerError("routes takes a list of (outcome, topic) pairs.")
