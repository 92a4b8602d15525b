"""A model that has learned the start of a labels topic somewhere else, such as on Spark."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamnb import model_file
from streamnb.atomic import replacing
from streamnb.consumers.kafka.state.lineage import Lineage
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.schema import LAYOUT, Schema
from streamnb.consumers.serving.model import ServedModel


def save_with_offsets(
    model: Any, path: Path | str, labels_topic: str, last_offsets: Mapping[int, int]
) -> None:
    """Writes a model file that, like an export, makes `run --from` learn only the later labels.

    `last_offsets` has, by partition, the offset of the last record that the model has learned.
    """
    marks = {operator.index(n): operator.index(last) + 1 for n, last in last_offsets.items()}
    if any(number < 0 or mark < 1 for number, mark in marks.items()):
        raise ValueError("a partition or an offset cannot be negative")
    served = ServedModel.restore(model_file.to_bytes(model))
    lineage = Lineage(
        topics=Topics.named("history", labels=labels_topic),
        schema=Schema.from_layout(served.extra.get(LAYOUT, {})),
        classes=None,
        marks=marks,
    )
    with replacing(path) as file:
        served.write(file, lineage.as_extra())
