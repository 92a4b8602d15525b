"""The message formats before Kafka 0.11, which brokers before 4.0 may still hold."""

import struct

from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

_UNKNOWN = -1


def upgrade(message_set: memoryview) -> bytes | None:
    """The same records as a batch in today's format, or None if they are corrupt."""
    builder = DefaultRecordBatchBuilder(2, 0, False, _UNKNOWN, _UNKNOWN, _UNKNOWN, 2**31)
    try:
        old = MemoryRecords(message_set).next_batch()
        if not old.validate_crc():
            return None
        records = list(old)
        first = records[0].offset
        for record in records:
            timestamp = _UNKNOWN if record.timestamp is None else record.timestamp
            builder.append(record.offset - first, timestamp, record.key, record.value, [])
        batch = builder.build()
        struct.pack_into(">q", batch, 0, first)
    except Exception:  # kafka-python's parser fails in many ways, assertions among them
        return None
    struct.pack_into(">i", batch, 12, _UNKNOWN)  # the leader epoch
    return bytes(batch)
