"""Error records, as they are written and read back, and the headers that answers carry."""

from typing import Any

from streamnb.consumers.kafka.clients.base import Headers, Unreadable
from streamnb.consumers.kafka.clients.writer import record_bytes
from streamnb.consumers.records.message import Refusal

# W3C Trace Context and Baggage, Zipkin, Jaeger, Datadog, Sentry, AWS X-Ray, and request ids.
TRACING_HEADERS = (
    "traceparent",
    "tracestate",
    "baggage",
    "b3",
    "x-b3-",
    "uber-trace-id",
    "uberctx-",
    "x-datadog-",
    "sentry-trace",
    "x-amzn-trace-id",
    "x-request-id",
    "x-correlation-id",
    "correlation",
)


def copied_headers(headers: Headers | None, kept: frozenset[str] = frozenset()) -> Headers:
    """The tracing headers, and those that are kept, unless they have no value."""
    return [
        (name, value)
        for name, value in headers or ()
        if value is not None
        and (name in kept or "*" in kept or name.lower().startswith(TRACING_HEADERS))
    ]


def error_record(
    source: tuple[str, int, int],
    key: bytes | None,
    value: bytes | None,
    headers: Headers | None,
    refusal: Refusal,
    room: int,
) -> tuple[bytes | None, bytes, Headers]:
    """The refused record at that topic, partition and offset, cut down to `room` bytes."""
    detail = value.detail if isinstance(value, Unreadable) else refusal.detail
    value, traces = value or b"", copied_headers(headers)
    said = {
        "reason": refusal.reason.value,
        "detail": detail[: room // 16],  # it may quote the message
        **dict(zip(("source_topic", "source_partition", "source_offset"), source, strict=True)),
    }
    own: Headers = [(name, str(text).encode(errors="replace")) for name, text in said.items()]
    if record_bytes(key, value, own + traces) > room:
        own.append(("truncated", b"true"))
        if record_bytes(key, None, traces) > room // 2:
            key, traces = None, []
        value = value[: max(0, room - record_bytes(key, None, own + traces))]
    return key, value, own + traces


def read_error(headers: Headers | None) -> dict[str, Any]:
    """What an error record's headers say, with a `source` like a prediction's."""
    said = {name: value.decode(errors="replace") for name, value in headers or () if value}
    source: dict[str, Any] = {"topic": said.get("source_topic")}
    for part in "partition", "offset":
        text = said.get(f"source_{part}", "")
        source[part] = int(text) if text.isdecimal() and len(text) < 20 else None
    return {"reason": said.get("reason"), "detail": said.get("detail"), "source": source}
