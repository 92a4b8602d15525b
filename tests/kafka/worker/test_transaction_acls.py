"""The ACLs that --exactly-once and a joiner need, on a broker that allows whatever has no ACL."""

import pytest
from confluent_kafka import admin

from tests.kafka.broker import Broker
from tests.kafka.join.joining import start_joiner, wait_for_labels, write
from tests.kafka.processes import wait_for


@pytest.fixture(scope="module")
def broker(kafka_jars):
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    with Broker(properties=properties) as running:
        yield running


def allow(stream, kind, prefix, operation):
    acl = admin.AclBinding(kind, prefix, "PREFIXED", "User:ANONYMOUS", "*", operation, "ALLOW")
    stream.admin.create_acls([acl])[acl].result()
    anything = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_for(lambda: acl in stream.admin.describe_acls(anything).result(), "the ACL")


@pytest.mark.both_clients
def test_a_missing_acl_stops_the_worker_and_write_is_enough(stream):
    topics = stream.topics
    stream.create(topics.predictions)
    allow(stream, "TOPIC", topics.predictions, "DESCRIBE_CONFIGS")
    allow(stream, "TOPIC", topics.predictions, "READ")
    allow(stream, "TRANSACTIONAL_ID", f"{topics.group}-", "DESCRIBE")
    assert f"transactional id {topics.group}-" in stream.start("--exactly-once").error()

    allow(stream, "TRANSACTIONAL_ID", f"{topics.group}-", "WRITE")
    stream.send_labels(10)
    assert "denied access" in stream.start("--exactly-once").error()

    allow(stream, "TOPIC", topics.predictions, "WRITE")
    stream.run("--exactly-once")
    stream.assert_nothing_lost()


def test_a_joiner_that_may_not_delete_says_so_and_goes_on(stream):
    for operation in "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS":
        allow(stream, "TOPIC", stream.name, operation)
    allow(stream, "GROUP", f"{stream.name}.joiners", "READ")
    allow(stream, "TRANSACTIONAL_ID", f"{stream.name}.joiners-", "WRITE")
    flags = "--window", "1s", "--correction-window", "0s", "--default-label", "ham"
    joiner = start_joiner(stream, *flags).wait_until_ready()
    write(stream, "events", [{"id": "a", "text": "hi"}])
    joiner.wait_for_log("grows, as its old records stay")
    write(stream, "events", [{"id": "b", "text": "hi"}])
    wait_for_labels(stream, {"a": "ham", "b": "ham"})
