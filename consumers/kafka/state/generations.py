"""Puts a new generation of a model into force, or leaves the old one as it is.

The snapshots topic orders rivals. Each writer claims a number, and gives up if the model has been
replaced meanwhile or a later claim stands. So one that succeeds is never undone by one that began
from the same model.
"""

from contextlib import closing

from streamnb import model_file
from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.control import announcement
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic, new_id


def publish_generation(
    cluster: Cluster, topic: SnapshotTopic, replica: Replica, origin: bytes | None = None
) -> Manifest:
    """Makes the replica the successor of its own generation. `origin` is a new starting point."""
    lineage = replica.lineage
    parent = lineage.generation
    with (
        closing(CompactedWriter(cluster, topic.name)) as writer,
        closing(CompactedWriter(cluster, lineage.topics.control)) as control,
    ):
        name, lineage.generation = _claim(topic, writer)
        own = [name]

        def stop_if_overtaken() -> None:
            if topic.generation() != parent or _latest_claim(topic) > lineage.generation:
                topic.delete(writer, topic.index.entries.keys() & own)
                raise WorkerError(
                    "Another rebuild has run at the same time, so this one has changed nothing. "
                    "Run it again when the other has ended."
                )

        stop_if_overtaken()
        if origin is not None:
            lineage.origin, manifest = new_id(), Manifest(only_origin=True)
            own.append(lineage.origin)
            topic.begin(writer, lineage.origin, lineage.generation)
            topic.write_chunks(writer, lineage.origin, [origin], manifest)
            topic.finish(writer, lineage.origin, manifest, lineage.generation)
        captured, manifest = capture(replica)
        topic.write_chunks(writer, name, model_file.pieces(captured), manifest)
        stop_if_overtaken()
        # First, so that no generation is ever in force without the workers looking for it.
        control.write(announcement(lineage.generation))
        topic.finish(writer, name, manifest, lineage.generation)
        topic.read_on()
        if _latest_claim(topic) > lineage.generation:
            raise WorkerError(
                "Another rebuild has begun just as this one ended, and may replace its model. "
                "Run this one again when the other has ended."
            )
        topic.delete(writer, topic.index.needless())
    return manifest


def _claim(topic: SnapshotTopic, writer: CompactedWriter) -> tuple[str, int]:
    """A snapshot's id, and a generation that nobody has claimed before it."""
    while True:
        topic.read_on()
        name, generation = new_id(), _latest_claim(topic) + 1
        topic.begin(writer, name, generation)
        topic.read_on()
        claims = [
            each for each, entry in topic.index.entries.items() if entry.generation == generation
        ]
        if claims[:1] == [name]:
            return name, generation


def _latest_claim(topic: SnapshotTopic) -> int:
    return max((entry.generation for entry in topic.index.entries.values()), default=0)
