"""Where a group with no offsets begins answering."""

import logging
from datetime import datetime

from streamnb.consumers.kafka.options import Start
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.snapshots import Committed

log = logging.getLogger(__package__)


def record_start(follower: Follower, start: Start) -> None:
    """It is stored before anything is read, because "latest" would be later after a crash, and
    another for each worker."""
    if start == "earliest":
        return
    cluster, topics, snapshots = follower.cluster, follower.topics, follower.snapshots
    inputs = cluster.existing(topics.inputs)
    partitions = [partition for topic in inputs.values() for partition in topic.partitions]
    if (
        snapshots.start
        or snapshots.committed.offsets_in(inputs[topics.events])
        or cluster.committed(topics.group, partitions)
    ):
        snapshots.read_on()  # another worker may have begun just now
        log.info("Ignoring --start, because the group has begun already")
        return
    if isinstance(start, datetime):
        offsets = cluster.offsets_since(partitions, start.timestamp())
    else:
        offsets = cluster.ends(partitions)
    snapshots.save_start({name: Committed.of(topic, offsets) for name, topic in inputs.items()})
