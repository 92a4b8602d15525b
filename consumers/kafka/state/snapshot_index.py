"""What the records of a snapshots topic add up to: which snapshots count, and which are needless.

A snapshot is its `ID/generation` (unless that is 0), chunks under `ID/NUMBER`, and `ID/manifest`.
It counts only once its manifest and all its chunks are there, so one that was cut short harms
nothing. Within a generation, snapshots rank by how far they got, not by when they were written,
because a worker that was frozen may write an old model late.
"""

import re
import zlib
from dataclasses import dataclass, field

import msgspec

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.state.lineage import Wiring
from streamnb.consumers.kafka.state.replica import Progress

# Version 2 is written only after a rebuild. It stops workers that know nothing of generations.
VERSION = 2
KEY = re.compile(rb"([0-9a-f]{32})/(manifest|generation|[0-9]+)")
# The best, and one to fall back on.
_KEPT = 2


class Manifest(msgspec.Struct):
    version: int = 1
    progress: Progress = (0, 0)
    taken: float = 0.0  # seconds since the epoch
    checksums: list[int] = []  # the CRC-32 of each chunk
    # So that nobody need load the model to talk to it. Release 0.1.0 wrote neither.
    kind: str | None = None
    wiring: Wiring | None = None
    origin: str | None = None  # as in the lineage; that snapshot is kept as long as this one
    only_origin: bool = False  # a starting point for rebuilds, and never served


@dataclass
class Entry:
    """What the topic holds under one snapshot's id."""

    first_offset: int
    last_offset: int = 0
    generation: int = 0
    checksums: dict[str, int] = field(default_factory=dict)  # by the key's last part
    manifest: Manifest | None = None

    @property
    def is_finished(self) -> bool:
        """Its writer meant it to be served. It may have been damaged since."""
        return "manifest" in self.checksums and not (self.manifest and self.manifest.only_origin)

    @property
    def is_whole(self) -> bool:
        expected = self.manifest.checksums if self.manifest else []
        found = (self.checksums.get(str(number)) for number in range(len(expected)))
        return bool(expected) and list(found) == expected


class SnapshotIndex:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        #: By id, in the order in which they were begun.
        self.entries: dict[str, Entry] = {}

    def note(self, name: str, part: str, value: bytes | None, offset: int) -> None:
        entry = self.entries.setdefault(name, Entry(offset))
        if part == "manifest":
            entry.manifest = self._parse_manifest(value)
        if value is None:
            entry.checksums.pop(part, None)
            if not entry.checksums:
                del self.entries[name]
            return
        if part == "generation" and value.isdigit() and len(value) < 10:
            entry.generation = int(value)
        entry.last_offset, entry.checksums[part] = offset, zlib.crc32(value)

    @property
    def generation(self) -> int:
        """The one in force. Even if its snapshots are damaged, no earlier one comes back."""
        return max(
            (each.generation for each in self.entries.values() if each.is_finished), default=0
        )

    def ranked(self) -> list[tuple[str, Manifest]]:
        """The snapshots that may be served, best first. Of equals, the first written is best."""
        generation = self.generation
        ranks = [
            (entry.manifest.progress, -entry.last_offset, name, entry.manifest)
            for name, entry in self.entries.items()
            if entry.manifest and entry.is_finished and entry.is_whole
            if entry.generation == generation
        ]
        return [(name, manifest) for *_, name, manifest in sorted(ranks, reverse=True)]

    def needless(self) -> list[str]:
        ranked, generation = self.ranked(), self.generation
        kept, surplus = dict(ranked[:_KEPT]), dict(ranked[_KEPT:])
        if not kept:
            return []
        # An unfinished snapshot that is newer than this may still be on its way.
        oldest_kept = min(self.entries[n].last_offset for n in kept) if len(kept) == _KEPT else 0
        origins = {manifest.origin for manifest in kept.values()}
        return [
            name
            for name, entry in self.entries.items()
            if name not in kept and name not in origins and entry.generation <= generation
            if entry.generation < generation or name in surplus or entry.last_offset < oldest_kept
        ]

    def _parse_manifest(self, value: bytes | None) -> Manifest | None:
        try:
            manifest = msgspec.json.decode(value or b"", type=Manifest)
        except ValueError, RecursionError, WorkerError:
            return None
        if manifest.version > VERSION:
            raise WorkerError(f"A newer streamnb has written to {self._topic}. Upgrade this one.")
        return manifest
