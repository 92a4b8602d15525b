"""Reads and writes the snapshots topic, holding at most one snapshot's bytes at a time."""

import logging
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress

import msgspec

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Offsets, Partition
from streamnb.consumers.kafka.clients.cluster import Cluster, TopicInfo
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.lineage import is_same_topic
from streamnb.consumers.kafka.state.snapshot_index import KEY, VERSION, Manifest, SnapshotIndex

log = logging.getLogger(__name__)

_CHUNK_BYTES = 512 * 1024
_CHUNKS_IN_FLIGHT = 16
_COMMITTED_KEY = b"committed"
_START_PREFIX = b"start/"


class Committed(msgspec.Struct):
    """The group's offsets in one topic, for when Kafka has none."""

    topic_id: str | None = None
    offsets: dict[int, int] = {}

    @classmethod
    def of(cls, topic: TopicInfo, offsets: Offsets) -> Committed:
        return cls(topic.id, {p[1]: offsets[p] for p in topic.partitions if p in offsets})

    def offsets_in(self, topic: TopicInfo) -> Offsets:
        """Empty if the topic has been re-created."""
        known = self.offsets if is_same_topic(self.topic_id, topic.id) else {}
        return {each: known[each[1]] for each in topic.partitions if each[1] in known}


def new_id() -> str:
    return uuid.uuid4().hex


class SnapshotTopic:
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.name = topic
        self._cluster = cluster
        self._partition: Partition = (topic, 0)
        self.index = SnapshotIndex(topic)
        #: A copy of the group's offsets in the events topic.
        self.committed = Committed()
        #: By input topic, where `--start` has had the group begin.
        self.start: dict[str, Committed] = {}
        self._position = 0
        # The id and the bytes so far of the snapshot that `_collect` is putting together.
        self._collecting, self._collected = "", bytearray()

    def read_on(self, collect: bool = False) -> bool:
        """Index the records not yet seen, and say whether there were any."""
        span = self._cluster.span(self._partition)
        unread = range(max(span.start, self._position), span.stop)
        for name, part, value, offset in self._records(unread):
            self.index.note(name, part, value, offset)
            if collect:
                self._collect(name, part, value)
        self._position = span.stop
        return bool(unread)

    def generation(self) -> int:
        self.read_on()
        return self.index.generation

    def manifest(self) -> Manifest | None:
        """That of the best snapshot."""
        self.read_on()
        return next((manifest for _, manifest in self.index.ranked()), None)

    def load[Loaded](self, decode: Callable[[bytearray], Loaded]) -> tuple[Loaded, Manifest] | None:
        """The best snapshot that `decode` takes without a ValueError, if there is any."""
        # The best is usually the last, so collecting on the way saves reading it twice.
        self.read_on(collect=True)
        while True:
            for name, entry in self.index.entries.items():
                if entry.is_finished and not entry.is_whole:
                    log.warning("Passing over the damaged snapshot %s", name)
            for name, manifest in self.index.ranked():
                try:
                    return decode(self.fetch(name)), manifest
                except ValueError as error:
                    log.warning("Passing over the snapshot %s: %s", name, error)
            # A writer may replace snapshots while they are read, so a failure is final only
            # when the topic has stood still.
            if not self.read_on():
                break
        if any(entry.is_finished for entry in self.index.entries.values()):
            raise WorkerError(
                f"No snapshot in {self.name} can be loaded. docs/operations.md tells what to do."
            )
        return None

    def fetch(self, name: str) -> bytearray:
        """The bytes of an indexed snapshot. Raises ValueError unless it is whole."""
        entry = self.index.entries.get(name)
        if not (entry and entry.is_whole):
            raise ValueError("it is gone or damaged")
        if self._collecting != name:
            self._collecting, self._collected = "", bytearray()
            start = max(entry.first_offset, self._cluster.span(self._partition).start)
            for found, part, value, _ in self._records(range(start, entry.last_offset)):
                if found == name:
                    self._collect(name, part, value)
        data, self._collecting, self._collected = self._collected, "", bytearray()
        return data

    def save(
        self, pieces: Iterable[bytes], manifest: Manifest, generation: int = 0, name: str = ""
    ) -> None:
        """Write a snapshot, read it back, and only then remove what it makes needless."""
        name = name or new_id()
        with closing(CompactedWriter(self._cluster, self.name)) as writer:
            if generation:
                self.begin(writer, name, generation)
            self.write_chunks(writer, name, pieces, manifest)
            self.finish(writer, name, manifest, generation)
            self.read_on()
            self.delete(writer, self.index.needless())

    def begin(self, writer: CompactedWriter, name: str, generation: int) -> None:
        writer.write({f"{name}/generation".encode(): b"%d" % generation})

    def write_chunks(
        self, writer: CompactedWriter, name: str, pieces: Iterable[bytes], manifest: Manifest
    ) -> None:
        manifest.checksums = []
        waiting: dict[bytes, bytes] = {}
        for number, chunk in enumerate(
            _chunks(pieces, min(_CHUNK_BYTES, writer.limit.payload_bytes))
        ):
            manifest.checksums.append(zlib.crc32(chunk))
            waiting[f"{name}/{number}".encode()] = chunk
            if len(waiting) * len(chunk) >= _CHUNKS_IN_FLIGHT * _CHUNK_BYTES:
                writer.write(waiting)
                waiting = {}
        writer.write(waiting)

    def finish(
        self, writer: CompactedWriter, name: str, manifest: Manifest, generation: int
    ) -> None:
        manifest.version, manifest.taken = VERSION if generation else 1, time.time()
        writer.write({f"{name}/manifest".encode(): msgspec.json.encode(manifest)})

    def delete(self, writer: CompactedWriter, names: Iterable[str]) -> None:
        # In reverse the manifest goes first, so that no reader takes the rest for damage.
        entries = self.index.entries
        keys = (f"{name}/{part}" for name in names for part in reversed(entries[name].checksums))
        writer.write(dict.fromkeys(map(str.encode, keys)))

    def save_committed(self, committed: Committed) -> None:
        with closing(CompactedWriter(self._cluster, self.name)) as writer:
            writer.write({_COMMITTED_KEY: msgspec.json.encode(committed)})

    def save_start(self, start: dict[str, Committed]) -> None:
        """Of workers that start together the first one wins, so each has a key of its own."""
        with closing(CompactedWriter(self._cluster, self.name)) as writer:
            writer.write({_START_PREFIX + new_id().encode(): msgspec.json.encode(start)})
        self.read_on()

    def start_in(self, name: str, topic: TopicInfo) -> Offsets:
        return self.start.get(name, Committed()).offsets_in(topic)

    def _records(self, span: range) -> Iterator[tuple[str, str, bytes | None, int]]:
        for batch in self._cluster.read({self._partition: span}):
            for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
                if match := KEY.fullmatch(key or b""):
                    yield match[1].decode(), match[2].decode(), value, offset
                elif key == _COMMITTED_KEY:
                    with suppress(ValueError, RecursionError):
                        self.committed = msgspec.json.decode(value or b"{}", type=Committed)
                elif key and key.startswith(_START_PREFIX) and not self.start:
                    with suppress(ValueError, RecursionError):
                        self.start = msgspec.json.decode(value or b"{}", type=dict[str, Committed])

    def _collect(self, name: str, part: str, value: bytes | None) -> None:
        if value is not None and part.isdigit():
            if part == "0":
                self._collecting, self._collected = name, bytearray()
            if name == self._collecting:
                self._collected += value


def _chunks(pieces: Iterable[bytes], size: int) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            room = size - len(chunk)
            chunk += rest[:room]
            rest = rest[room:]
            if len(chunk) == size:
                yield bytes(chunk)
                chunk.clear()
    if chunk:
        yield bytes(chunk)
