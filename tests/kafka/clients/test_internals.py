"""What the adapters use of kafka-python beyond its public interface.

When an upgrade moves one of these, the test that fails names it.
"""

import collections
import inspect
import operator
import pkgutil
import re
from importlib import metadata

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.record import MemoryRecords

from streamnb.consumers.kafka.clients.encoder import Encoder

FETCHER = "kafka.consumer.fetcher:Fetcher"
MANAGER = "kafka.net.manager:KafkaConnectionManager"
COORDINATOR = "kafka.coordinator.consumer:ConsumerCoordinator"
SUBSCRIPTION = "kafka.consumer.subscription_state:SubscriptionState"
TRANSACTIONS = "kafka.producer.transaction_manager:TransactionManager"
CLIENT = "kafka.net.compat:KafkaNetClient"
ACCUMULATOR = "kafka.producer.record_accumulator:RecordAccumulator"
SENDER = "kafka.producer.sender:Sender"
PRODUCER_BATCH = "kafka.producer.producer_batch:ProducerBatch"

# The parameters that each starts with.
SIGNATURES = {
    f"{FETCHER}.__init__": "client subscriptions",
    f"{FETCHER}.PartitionRecords.__init__": "fetch_offset tp records",
    f"{FETCHER}._append": "drained part max_records update_offsets",
    f"{FETCHER}._handle_fetch_response": "node_id fetch_offsets send_time response",
    f"{FETCHER}._handle_offset_for_leader_epoch_response": "response requested_positions",
    f"{FETCHER}._parse_fetched_data": "completed_fetch",
    f"{MANAGER}._connect": "node conn",
    f"{MANAGER}._do_bootstrap": "deadline",
    f"{MANAGER}.get_connection": "node_id timeout_ms pop_on_close refresh_metadata_on_err "
    "reset_backoff_on_connect",
    f"{MANAGER}.connection_delay": "node_id",
    f"{MANAGER}.update_backoff": "node_id",
    f"{MANAGER}.send": "request node_id",
    f"{MANAGER}.wait_for": "future timeout_ms",
    f"{COORDINATOR}.fetch_committed_offsets": "partitions timeout_ms",
    f"{COORDINATOR}.refresh_committed_offsets_if_needed": "timeout_ms",
    f"{SUBSCRIPTION}.assign_from_subscribed": "assignments",
    f"{SUBSCRIPTION}.move_partition_to_end": "partition",
    f"{SUBSCRIPTION}.seek": "partition offset",
    f"{TRANSACTIONS}.begin_abort": "",
    f"{TRANSACTIONS}.begin_commit": "",
    f"{TRANSACTIONS}.last_error.fget": "",
    f"{TRANSACTIONS}.send_offsets_to_transaction": "offsets group_metadata",
    "kafka.producer.transaction_manager:TransactionalRequestResult.wait": "timeout_ms",
    f"{ACCUMULATOR}._tp_lock": "tp",
    f"{PRODUCER_BATCH}.__init__": "tp records",
    "kafka.producer.future:FutureRecordMetadata.__init__": "produce_future batch_index "
    "timestamp_ms checksum serialized_key_size serialized_value_size serialized_header_size",
    "kafka.record.memory_records:MemoryRecordsBuilder.set_producer_state": "producer_id "
    "producer_epoch base_sequence is_transactional",
    f"{CLIENT}.__init__": "net manager",
    f"{CLIENT}.connected": "node_id",
    f"{CLIENT}.throttle_delay": "node_id",
    "kafka:KafkaAdminClient._async_get_leader_for_partitions": "partitions",
    "kafka.record.default_records:DefaultRecordBatchBuilder.__init__": "magic compression_type "
    "is_transactional producer_id producer_epoch base_sequence batch_size",
}
# An override that is no longer called would fail in silence: each is beside its caller. So is what
# the adapters read.
OVERRIDES = {
    "_fetcher.fetch_records": "kafka:KafkaConsumer._poll_once",
    "self.fetched_records": f"{FETCHER}.fetch_records",
    "self._net.run(self._manager.wait_for": f"{FETCHER}.fetch_records",
    "self._append": f"{FETCHER}.fetched_records",
    "self._parse_fetched_data": f"{FETCHER}.fetched_records",
    "self.PartitionRecords": f"{FETCHER}._parse_fetched_data",
    "self._handle_fetch_response": f"{FETCHER}._send_fetches_async",
    "self._handle_offset_for_leader_epoch_response": (
        f"{FETCHER}._send_offset_for_leader_epoch_request"
    ),
    "self._async_get_leader_for_partitions": "kafka:KafkaAdminClient._async_list_partition_offsets",
    "self._do_bootstrap": f"{MANAGER}.bootstrap_async",
    "self._connect": f"{MANAGER}.get_connection",
    "self._build_transport": f"{MANAGER}._connect",
    "recvd_data, err = self._sock_recv()": "kafka.net.transport:KafkaTCPTransport._read_from_sock",
    "self.least_loaded_node": f"{MANAGER}.send",
    "_coordinator.refresh_committed_offsets_if_needed": (
        "kafka:KafkaConsumer._refresh_committed_offsets"
    ),
    "self._accumulator.split_and_reenqueue(batch)": f"{SENDER}._dispatch_error",
    "batch._record_futures[future_index]": f"{ACCUMULATOR}.split_and_reenqueue",
    "batch.drained = now": f"{ACCUMULATOR}.drain_batches_for_one_node",
    "time.monotonic()": f"{PRODUCER_BATCH}.__init__",
    "self.token_provider.token()": "kafka.net.sasl.oauth:SaslMechanismOAuth.auth_bytes",
    "self._transaction_manager.begin_commit()": "kafka:KafkaProducer.commit_transaction",
    "_transaction_manager.maybe_add_partition_to_transaction(tp)": "kafka:KafkaProducer.send",
    "self._sender.wakeup()": "kafka:KafkaProducer.commit_transaction",
    "require_stable=require_stable": f"{COORDINATOR}._send_offset_fetch_request",
}
CONSUMER_ATTRIBUTES = [
    "_client.cluster.add_listener",
    "_client.cluster.bootstrap_brokers",
    "_client.cluster.metadata_request",
    "_client.cluster.start_refresh_loop",
    "_client.cluster.update_metadata",
    "_client._manager._conns",
    "_client._manager._net.sleep",
    "_client._manager.bootstrapped",
    "_client._manager.config",
    "_coordinator._offset_fetch_futures.clear",
    "_coordinator.coordinator_id",
    "_coordinator.heartbeat.last_receive",
    "_coordinator.request_rejoin",
    "_fetcher._cached_log_truncation",
    "_fetcher._completed_fetches",
    "_fetcher._manager.run",
    "_fetcher._next_partition_records",
    "_fetcher._subscriptions.assignment",
    "_subscription.missing_fetch_positions",
    "_subscription.unsubscribe",
]


def test_only_the_version_that_is_tested_can_be_installed():
    wanted = [each for each in metadata.requires("streamnb") if each.startswith("kafka-python")]
    assert wanted == [f"kafka-python=={metadata.version('kafka-python')}"]


@pytest.mark.parametrize(("name", "expected"), SIGNATURES.items(), ids=SIGNATURES)
def test_signature(name, expected):
    _, *parameters = inspect.signature(pkgutil.resolve_name(name)).parameters
    assert parameters[: len(expected.split())] == expected.split()


@pytest.mark.parametrize(("call", "caller"), OVERRIDES.items(), ids=OVERRIDES)
def test_override_is_called(call, caller):
    assert call in inspect.getsource(pkgutil.resolve_name(caller))


@pytest.fixture(scope="module")
def consumer(broker):
    with KafkaConsumer(bootstrap_servers=broker.address, group_id="internals") as opened:
        yield opened


@pytest.mark.parametrize("path", CONSUMER_ATTRIBUTES)
def test_attribute_of_a_consumer(consumer, path):
    parent, _, name = path.rpartition(".")
    assert hasattr(operator.attrgetter(parent)(consumer), name)


def test_attributes_of_a_producer(broker):
    with KafkaProducer(bootstrap_servers=broker.address, compression_type="lz4") as producer:
        accumulator = producer._accumulator
        assert producer.config["compression_attrs"] == 3
        assert accumulator._batches["topic", 0] == collections.deque()
        assert accumulator._incomplete.add and not accumulator._closed
        accumulator._batches.clear()


def test_the_encoder_has_what_the_producer_asks_of_a_batch():
    sources = map(
        inspect.getsource, map(pkgutil.resolve_name, [ACCUMULATOR, SENDER, PRODUCER_BATCH])
    )
    asked = set(re.findall(r"\.records\.(\w+)", "".join(sources)))
    assert asked - set(dir(Encoder)) == {"append"}  # only KafkaProducer.send leads to that


def test_a_request_in_flight_has_the_time_it_was_sent_third(broker):
    async def in_flight(manager):
        connection = await manager.get_connection(1)
        connection.send_request(manager.cluster.metadata_request())
        return connection.in_flight_requests[0]

    with KafkaAdminClient(bootstrap_servers=broker.address, request_timeout_ms=7000) as admin:
        _, _, sent_at, expires_at, _ = admin._manager.run(in_flight, admin._manager)
    assert expires_at - sent_at == pytest.approx(7, abs=1)


def test_memory_records_keep_their_buffer():
    assert MemoryRecords(b"bytes")._buffer == b"bytes"
