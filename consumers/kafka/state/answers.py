"""Predictions and error records, as they are read back from their topics."""

from typing import Any

from streamnb.consumers.kafka.clients.base import Headers


def read_error(headers: Headers | None) -> dict[str, Any]:
    """What an error record's headers say, with a `source` like a prediction's."""
    said = {name: value.decode(errors="replace") for name, value in headers or () if value}
    source: dict[str, Any] = {"topic": said.get("source_topic")}
    for part in "partition", "offset":
        text = said.get(f"source_{part}", "")
        source[part] = int(text) if text.isdecimal() and len(text) < 20 else None
    return {"reason": said.get("reason"), "detail": said.get("detail"), "source": source}
