"""The control topic: one key for each setting, with its value as text.

A rebuild also writes the key `generation/N` there, which tells workers to look for its snapshot.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.serving.labels import MAX_LABEL_LENGTH
from streamnb.consumers.serving.settings import NAMES, THRESHOLD

_MAX_NAME_LENGTH = 60
_THRESHOLD = f"{THRESHOLD}.".encode()
_MAX_THRESHOLD_NAME_BYTES = len(_THRESHOLD) + 4 * MAX_LABEL_LENGTH + 1
# Far above any setting. They bound the memory that a wrongly aimed producer can take.
_MAX_VALUE_BYTES = 1000
_MAX_UNKNOWN_KEYS = 1000
_ANNOUNCEMENT = re.compile(r"generation/([0-9]{1,9})")


@dataclass
class Control:
    """What the topic holds up to `end`."""

    end: int
    #: The latest value of every setting, and the offset after the last of them.
    overrides: dict[str, bytes | None] = field(default_factory=dict)
    settings_end: int = 0
    #: The newest generation that has been announced.
    generation: int = 0


def read_control(cluster: Cluster, topic: str) -> Control:
    """Compaction keeps the topic short, so it is read whole each time."""
    span = cluster.span((topic, 0))
    control = Control(span.stop)
    overrides = control.overrides
    for batch in cluster.read({(topic, 0): span}):
        for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
            key = key or b""
            length = _MAX_THRESHOLD_NAME_BYTES if key.startswith(_THRESHOLD) else _MAX_NAME_LENGTH
            name = key[:length].decode(errors="replace")
            if found := _ANNOUNCEMENT.fullmatch(name):
                control.generation = max(control.generation, int(found[1]))
            elif name in NAMES or name in overrides or len(overrides) < _MAX_UNKNOWN_KEYS:
                overrides[name] = value if len(value or b"") <= _MAX_VALUE_BYTES else b"too long"
                control.settings_end = offset + 1
    return control


def control_records(settings: Mapping[str, Any]) -> dict[bytes, bytes | None]:
    return {name.encode(): None if v is None else str(v).encode() for name, v in settings.items()}


def announcement(generation: int) -> dict[bytes, bytes | None]:
    return {b"generation/%d" % generation: b"rebuilt"}
