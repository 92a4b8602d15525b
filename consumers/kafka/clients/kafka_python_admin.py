"""kafka-python's admin client, with the calls that it lacks or makes slowly."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.protocol.consumer import OffsetForLeaderEpochRequest
from kafka.protocol.metadata import MetadataRequest

from streamnb.consumers.kafka.clients.base import Offsets, Partition


class Admin(KafkaAdminClient):
    def topic_metadata(self, names: Iterable[str]) -> list[Any]:
        """As Kafka gives it. `describe_topics` spends milliseconds on making dicts of it, and a
        worker asks ten times a second."""
        return self._manager.run(self._topic_metadata, names)

    def epoch_ends(self, epochs: Mapping[Partition, int]) -> Offsets:
        """Sends OffsetForLeaderEpoch, for which the admin client has no method."""
        topic_type = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
        manager, ends = self._manager, {}
        partitions = [TopicPartition(*partition) for partition in epochs]
        for leader, led in manager.run(self._async_get_leader_for_partitions, partitions).items():
            asked = defaultdict(list)
            for each in led:
                asked[each.topic].append(
                    topic_type.OffsetForLeaderPartition(
                        partition=each.partition, current_leader_epoch=-1, leader_epoch=epochs[each]
                    )
                )
            # Before version 3 it needs the rights of a broker.
            request = OffsetForLeaderEpochRequest(
                replica_id=-1, topics=list(asked.items()), min_version=3
            )
            try:
                response = manager.run(manager.send, request, leader)
            except errors.IncompatibleBrokerVersion:
                continue
            for topic in response.topics:
                for answer in topic.partitions:
                    if answer.error_code:
                        raise errors.for_code(answer.error_code)(topic.topic)
                    if answer.end_offset >= 0:
                        ends[topic.topic, answer.partition] = answer.end_offset
        return ends

    async def _topic_metadata(self, names: Iterable[str]) -> list[Any]:
        topics = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        request = MetadataRequest(topics=topics, allow_auto_topic_creation=False)
        return (await self._manager.send(request)).topics

    async def _async_get_leader_for_partitions(self, partitions: Iterable[Any]) -> dict[int, Any]:
        unknown, led = set(partitions), defaultdict(set)
        for topic in await self._topic_metadata({each.topic for each in unknown}):
            for each in topic.partitions:
                if (partition := TopicPartition(topic.name, each.partition_index)) in unknown:
                    unknown.remove(partition)
                    led[each.leader_id].add(partition)
        if unknown:
            raise errors.UnknownTopicOrPartitionError(sorted(unknown))
        return led
