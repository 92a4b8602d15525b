"""Snapshots in a compacted topic: chunks under `ID/NUMBER`, then a manifest under `ID/manifest`.

A snapshot counts only once its manifest and all its chunks are there, so one that was cut short
harms nothing. Snapshots rank by how far they got, not by when they were written, because a
worker that was frozen may write an old model late.
"""

import contextlib
import logging
import re
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.replica import Progress, Wiring

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")

VERSION = 1
_KEY = re.compile(rb"([0-9a-f]{32})/(manifest|[0-9]+)")
_CHUNK_BYTES = 512 * 1024
# The best, and one to fall back on.
_KEPT = 2


class Manifest(msgspec.Struct):
    version: int = VERSION
    progress: Progress = (0, 0)
    taken: float = 0.0  # seconds since the epoch
    checksums: list[int] = []  # the CRC-32 of each chunk
    # So that nobody need load the model to talk to it. Release 0.1.0 wrote neither.
    kind: str | None = None
    wiring: Wiring | None = None


@dataclass
class _Entry:
    """What the topic holds under one snapshot's id."""

    checksums: dict[bytes, int] = field(default_factory=dict)  # by the key's last part
    bodies: dict[bytes, bytes] = field(default_factory=dict)
    manifest: Manifest | None = None
    offset: int = 0  # of its last record

    def rank(self) -> tuple[Progress, int] | None:
        """None unless whole. Of equals, the one that was written first ranks higher."""
        if not self.manifest or not self.manifest.checksums:
            return None
        expected = enumerate(self.manifest.checksums)
        if any(self.checksums.get(b"%d" % number) != checksum for number, checksum in expected):
            return None
        return self.manifest.progress, -self.offset


class SnapshotTopic:
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster = cluster
        self._topic = topic
        self._partition: Partition = (topic, 0)
        self._entries: defaultdict[bytes, _Entry] = defaultdict(_Entry)
        self._position = 0

    def load(self, decode: Callable[[bytes], Loaded]) -> tuple[Loaded, Manifest] | None:
        """The furthest snapshot that `decode` takes without a ValueError, if there is any."""
        self._entries.clear()
        self._position = 0
        try:
            # A writer may replace snapshots while they are read, so a failure is final only
            # when the topic has stood still.
            while self._read_on(keep_bodies=True):
                if loaded := self._decode_best(decode):
                    return loaded
        finally:
            for entry in self._entries.values():
                entry.bodies.clear()
        if any(b"manifest" in entry.checksums for entry in self._entries.values()):
            raise WorkerError(
                f"No snapshot in {self._topic} can be loaded. docs/operations.md tells how to "
                "replace a model."
            )
        return None

    def manifest(self) -> Manifest | None:
        """That of the furthest snapshot that is whole."""
        self._read_on(keep_bodies=False)
        return next((self._entries[name].manifest for name in self._whole()), None)

    def save(self, data: bytes, manifest: Manifest) -> None:
        """Write a snapshot, read it back, and only then remove what it makes needless."""
        name = uuid.uuid4().hex.encode()
        with contextlib.closing(CompactedWriter(self._cluster, self._topic)) as writer:
            size = min(_CHUNK_BYTES, writer.limit.payload_bytes)
            chunks = [data[start : start + size] for start in range(0, len(data), size)]
            manifest.taken, manifest.checksums = time.time(), list(map(zlib.crc32, chunks))
            writer.write({b"%b/%d" % (name, n): chunk for n, chunk in enumerate(chunks)})
            writer.write({name + b"/manifest": msgspec.json.encode(manifest)})
            self._read_on(keep_bodies=False)
            writer.write(dict.fromkeys(self._needless_keys()))

    def _read_on(self, keep_bodies: bool) -> bool:
        """Take in the records not yet seen, and say whether there were any."""
        span = self._cluster.span(self._partition)
        unread = range(max(span.start, self._position), span.stop)
        for batch in self._cluster.read({self._partition: unread}):
            for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
                if match := _KEY.fullmatch(key or b""):
                    self._note(match[1], match[2], value, offset, keep_bodies)
        self._position = span.stop
        return bool(unread)

    def _note(self, name: bytes, part: bytes, value: bytes | None, at: int, keep: bool) -> None:
        entry = self._entries[name]
        if part == b"manifest":
            entry.manifest = self._parse_manifest(value)
        if value is None:
            entry.checksums.pop(part, None)
            entry.bodies.pop(part, None)
            if not entry.checksums:
                del self._entries[name]
            return
        entry.offset = at
        entry.checksums[part] = zlib.crc32(value)
        if keep:
            entry.bodies[part] = value

    def _parse_manifest(self, value: bytes | None) -> Manifest | None:
        try:
            manifest = msgspec.json.decode(value or b"", type=Manifest)
        except msgspec.DecodeError:
            return None
        if manifest.version > VERSION:
            raise WorkerError(f"A newer streamnb has written to {self._topic}. Upgrade this one.")
        return manifest

    def _whole(self) -> list[bytes]:
        """The ids of the whole snapshots, best first."""
        ranks = {name: rank for name, entry in self._entries.items() if (rank := entry.rank())}
        return sorted(ranks, key=ranks.__getitem__, reverse=True)

    def _decode_best(self, decode: Callable[[bytes], Loaded]) -> tuple[Loaded, Manifest] | None:
        whole = self._whole()
        for name, entry in self._entries.items():
            if b"manifest" in entry.checksums and name not in whole:
                log.warning("Passing over the damaged snapshot %s", name.decode())
        for name in whole:
            entry = self._entries[name]
            assert entry.manifest
            parts = (b"%d" % number for number in range(len(entry.manifest.checksums)))
            try:
                return decode(b"".join(map(entry.bodies.__getitem__, parts))), entry.manifest
            except ValueError as error:
                log.warning("Passing over the snapshot %s: %s", name.decode(), error)
        return None

    def _needless_keys(self) -> list[bytes]:
        whole = self._whole()
        if len(whole) < _KEPT:
            return []
        # An unfinished snapshot that is newer than this may still be on its way.
        oldest_kept = min(self._entries[name].offset for name in whole[:_KEPT])
        unfinished = self._entries.keys() - whole
        needless = whole[_KEPT:] + [n for n in unfinished if self._entries[n].offset < oldest_kept]
        # In reverse the manifest goes first, so that no reader takes the rest for damage.
        return [
            b"%b/%b" % (name, part)
            for name in needless
            for part in reversed(self._entries[name].checksums)
        ]
