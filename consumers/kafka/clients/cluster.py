"""A connection's admin calls and range reads. Admin calls always go through kafka-python,
whichever client carries the messages: they are few, and this way they are written once."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetTimestamp

from streamnb.consumers.errors import Denied, Unavailable
from streamnb.consumers.kafka.clients import discovery
from streamnb.consumers.kafka.clients.base import Offsets, Partition, RecordBatch
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.kafka_python_admin import Admin
from streamnb.consumers.kafka.clients.kafka_python_net import (
    common_config,
    make_mock_topics,
    translated,
)
from streamnb.consumers.kafka.clients.reader import RangeReader

log = logging.getLogger(__package__)

_RETRY_PAUSE = 0.1


@dataclass(frozen=True)
class TopicInfo:
    id: str | None  # changes when a topic is re-created; brokers before 2.8 have none
    partitions: list[Partition]


@dataclass(frozen=True)
class TopicSpec:
    partitions: int
    config: dict[str, str]  # what the topic must have
    tuning: dict[str, str] = field(default_factory=dict)  # what it can do without


def check_reachable(connection: Connection) -> None:
    with translated():
        Admin(**common_config(connection)).close()


class Cluster:
    """Connects at the first call. Use one for each thread.

    `group` is one that the ACLs allow; it is never joined. `heartbeat` is called often during
    anything that may take long, and may raise to cut it short.
    """

    def __init__(
        self, connection: Connection, group: str, heartbeat: Callable[[], None] = lambda: None
    ) -> None:
        self.connection = connection
        self._heartbeat = heartbeat
        self._new_reader = lambda: RangeReader(self.connection, group, heartbeat)
        self._reader: RangeReader | None = None
        self._admin: Any = None

    def close(self) -> None:
        self._disconnect()
        if self._reader:
            self._reader.close()

    def read(self, ranges: Mapping[Partition, range]) -> Iterator[RecordBatch]:
        self._reader = self._reader or self._new_reader()
        return self._reader.read(ranges)

    def topics(self, names: Iterable[str]) -> dict[str, TopicInfo]:
        """Those of the topics that exist."""
        wanted = sorted(set(names))

        def describe(admin: Any) -> dict[str, TopicInfo]:
            found = {}
            for topic in admin.topic_metadata(wanted):
                name, error = topic.name, errors.for_code(topic.error_code)
                if error is errors.NoError:
                    partitions = [(name, number) for number in range(len(topic.partitions))]
                    found[name] = TopicInfo(topic.topic_id and str(topic.topic_id), partitions)
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
            return found

        return self._ask(describe)

    def existing(self, names: list[str]) -> dict[str, TopicInfo]:
        """All of the topics. One that is missing may be on its way, so that is Unavailable."""
        found = self.topics(names)
        for name in names:
            if name not in found:
                raise Unavailable(f"The topic {name} does not exist.")
        return found

    def topic(self, name: str) -> TopicInfo:
        return self.existing([name])[name]

    def config(self, topic: str) -> dict[str, str]:
        if self.connection.mock:
            return {}
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)

        def describe(admin: Any) -> dict[str, str]:
            # kafka-python drops the answer's error code: all that shows is an empty answer.
            entries = admin.describe_configs([resource], config_filter="all")["topic"][topic]
            if entries:
                return {name: entry["value"] for name, entry in entries.items()}
            (described,) = admin.describe_topics([topic])
            if "DESCRIBE_CONFIGS" in (described.get("authorized_operations") or ()):
                raise errors.UnknownTopicOrPartitionError(topic)
            raise Denied(f"DescribeConfigs on the topic {topic}")

        return self._ask(describe)

    def create(self, specs: Mapping[str, TopicSpec]) -> dict[str, str]:
        """Create topics with the brokers' replication factor, and as much of their tuning as the
        cluster allows. Gives the reason for each refusal."""
        if self.connection.mock:
            with translated():
                make_mock_topics(self.connection, specs)
            return {}
        refusals = self._create({name: (spec, spec.tuning) for name, spec in specs.items()})
        for name in [name for name in refusals if specs[name].tuning]:
            spec = specs[name]
            allowed: dict[str, str] = {}
            for setting, value in spec.tuning.items():
                if not self._create({name: (spec, allowed | {setting: value})}, validate_only=True):
                    allowed[setting] = value
            del refusals[name]
            refusals |= self._create({name: (spec, allowed)})
            if name not in refusals and (left_out := sorted(spec.tuning.keys() - allowed)):
                log.info("The cluster does not allow our %s for %s", ", ".join(left_out), name)
        self._ask(lambda admin: admin.wait_for_topics(specs.keys() - refusals))
        return refusals

    def starts(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def ends(self, partitions: Iterable[Partition]) -> Offsets:
        """Where reading stops for now: open transactions lie beyond."""
        return self._offsets(partitions, OffsetSpec.LATEST)

    def high_watermarks(self, partitions: Iterable[Partition]) -> Offsets:
        """Past all that has been written, open transactions included."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")

    def delete_before(self, offsets: Offsets) -> None:
        wanted = {TopicPartition(*partition): offset for partition, offset in offsets.items()}
        self._ask(lambda admin: admin.delete_records(wanted))

    def offsets_since(self, partitions: list[Partition], seconds: float) -> Offsets:
        """Of each partition's first record from that time on, or else of its end."""
        ends = self.ends(partitions)  # first, so that nothing which arrives meanwhile is passed
        found = self._offsets(partitions, OffsetTimestamp(max(0, round(seconds * 1000))))
        return ends | {partition: offset for partition, offset in found.items() if offset >= 0}

    def epoch_ends(self, epochs: Mapping[Partition, int]) -> Offsets:
        """Where each leader epoch ends in today's log, if the broker can say.

        A record that was read in that epoch, at or past its end, has been truncated away.
        """
        if self.connection.mock or not epochs:
            return {}
        return self._ask(lambda admin: admin.epoch_ends(epochs))

    def span(self, partition: Partition) -> range:
        return range(self.starts([partition])[partition], self.ends([partition])[partition])

    def committed(self, group: str, partitions: Iterable[Partition]) -> Offsets:
        """The group's offsets, for those of the partitions that have one."""
        wanted = {group: [TopicPartition(*partition) for partition in partitions]}
        answer = self._ask(lambda admin: admin.list_group_offsets(wanted))[group]
        return {partition: at.offset for partition, at in answer.items() if at.offset >= 0}

    def members(self, group: str) -> int | None:
        """How many consumers are in the group; None on the mock cluster, which cannot say."""
        if self.connection.mock:
            return None
        return len(self._ask(lambda admin: admin.describe_groups([group]))[group]["members"])

    def _create(
        self, topics: Mapping[str, tuple[TopicSpec, dict[str, str]]], validate_only: bool = False
    ) -> dict[str, str]:
        """Each topic comes with the tuning to ask for. Gives the reason for each refusal."""
        wanted = {
            name: {"num_partitions": spec.partitions, "configs": spec.config | tuning}
            for name, (spec, tuning) in topics.items()
        }

        def create(admin: Any) -> dict[str, str]:
            answer = admin.create_topics(wanted, validate_only=validate_only, raise_errors=False)
            refusals = {}
            for topic in answer["topics"]:
                error = errors.for_code(topic["error_code"])
                if error is errors.RequestTimedOutError:  # the controller is being replaced
                    raise error(topic["name"])
                # Workers may start together.
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    refusals[topic["name"]] = topic["error_message"] or error.message
            return refusals

        return self._ask(create)

    def _disconnect(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            with contextlib.suppress(errors.KafkaError):
                admin.close()

    def _offsets(
        self, partitions: Iterable[Partition], spec: Any, isolation: str = "read_committed"
    ) -> Offsets:
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        answer = self._ask(lambda admin: admin.list_partition_offsets(wanted, isolation))
        return {partition: at.offset for partition, at in answer.items()}

    def _ask[Answer](self, question: Callable[[Any], Answer]) -> Answer:
        """Leaders and coordinators move, and new topics take a moment: ask again for a while."""
        began = time.monotonic()
        while True:
            try:
                with translated():
                    self._admin = self._admin or Admin(**common_config(self.connection))
                    return question(self._admin)
            except Unavailable as error:
                timeout = self.connection.timeout
                is_missing = isinstance(error.__context__, errors.UnknownTopicOrPartitionError)
                if self._admin and not is_missing:  # some brokers answer, but not all
                    timeout = max(timeout, discovery.failover_timeout(self.connection))
                self._disconnect()  # it would go on asking the coordinator that it has cached
                if time.monotonic() > began + timeout:
                    raise
                self._heartbeat()
                time.sleep(_RETRY_PAUSE)
