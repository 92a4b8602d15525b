"""What an operator does to topics and to a consumer group, with a plain admin client."""

import contextlib

import confluent_kafka
from confluent_kafka import IsolationLevel, TopicPartition, admin

from tests.kafka.processes import TIMEOUT, wait_for


class Administrator:
    def __init__(self, address, group):
        self._group = group
        self._config = {"bootstrap.servers": address, "log_level": 0}
        self._config |= {"reconnect.backoff.max.ms": 200, "allow.auto.create.topics": False}
        self._offsets_reader = None
        self.reconnect()

    def reconnect(self):
        """An admin client may never find the group's coordinator again after a broker restart."""
        self.admin = admin.AdminClient(self._config)

    def partitions(self, topic):
        return list(self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions)

    def ends(self, topic):
        asked = {
            TopicPartition(topic, n): admin.OffsetSpec.latest() for n in self.partitions(topic)
        }
        answers = self.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_UNCOMMITTED)
        return {each.partition: answer.result().offset for each, answer in answers.items()}

    def wait_for_replicas(self):
        """Until every partition has all its replicas in sync."""

        def in_sync():
            with contextlib.suppress(confluent_kafka.KafkaException):
                topics = self.admin.list_topics(timeout=5).topics.values()
                partitions = [each for topic in topics for each in topic.partitions.values()]
                return all(len(each.isrs) == len(each.replicas) for each in partitions)

        wait_for(in_sync, "the replicas to be in sync")

    def committed_in(self, topics):
        """Asked through a consumer that never joins. librdkafka's admin call crashes the process
        when a broker answers that it is not the coordinator, as a restarted one may."""
        if self._offsets_reader is None:
            config = {"group.id": self._group, "enable.auto.commit": False}
            config["isolation.level"] = "read_uncommitted"
            self._offsets_reader = confluent_kafka.Consumer(self._config | config)
        asked = [TopicPartition(topic, n) for topic in topics for n in self.partitions(topic)]

        def answer():
            with contextlib.suppress(confluent_kafka.KafkaException):
                return self._offsets_reader.committed(asked, 5)

        found = wait_for(answer, "the group's offsets") if asked else []
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def close(self):
        if self._offsets_reader is not None:
            self._offsets_reader.close()
            self._offsets_reader = None

    def create(self, topic, partitions=1, **config):
        """Underscores in the settings' names stand for dots."""
        _results(self.admin.create_topics([admin.NewTopic(topic, partitions, config=_dot(config))]))
        wait_for(lambda: self.partitions(topic), f"the topic {topic}")

    def delete(self, topic):
        _results(self.admin.delete_topics([topic]))
        wait_for(lambda: not self.partitions(topic), f"the deletion of {topic}")

    def add_partitions(self, topic, total):
        _results(self.admin.create_partitions([admin.NewPartitions(topic, total)]))
        wait_for(lambda: len(self.partitions(topic)) == total, "the new partitions")

    def config(self, topic):
        (entries,) = _results(self.admin.describe_configs([admin.ConfigResource("topic", topic)]))
        return {name: entry.value for name, entry in entries.items()}

    def configure(self, topic, **config):
        change, wanted = admin.AlterConfigOpType.SET, _dot(config)
        entries = [
            admin.ConfigEntry(*item, incremental_operation=change) for item in wanted.items()
        ]
        resource = admin.ConfigResource("topic", topic, incremental_configs=entries)
        _results(self.admin.incremental_alter_configs([resource]))
        wait_for(lambda: wanted.items() <= self.config(topic).items(), "the topic's new settings")

    @contextlib.contextmanager
    def refusing_writes(self, topic):
        """Every batch of records is larger than these segments, so none is ever taken."""
        self._limit_segments(topic, 20)
        yield
        self._limit_segments(topic, 2**30)

    def _limit_segments(self, topic, size):
        self.configure(topic, internal_segment_bytes=size)
        # A broker shows a change a moment before it applies it, but applies it before the next.
        self.configure(topic, flush_ms=2**40 + size)

    def remove_records(self, topic):
        """What retention does: everything so far goes, and the offsets carry on."""
        ends = [TopicPartition(topic, number, end) for number, end in self.ends(topic).items()]
        _results(self.admin.delete_records(ends))

    def delete_group(self):
        _results(self.admin.delete_consumer_groups([self._group]))

    def move_group(self, offsets):
        moved = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        group = confluent_kafka.ConsumerGroupTopicPartitions(self._group, moved)
        _results(self.admin.alter_consumer_group_offsets([group]))


def _results(futures):
    return [future.result(TIMEOUT) for future in futures.values()]


def _dot(config):
    return {name.replace("_", "."): str(value) for name, value in config.items()}
