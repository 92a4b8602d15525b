"""The ACLs that --exactly-once adds, on a broker that allows whatever has no ACL."""

import pytest
from confluent_kafka import admin

from tests.kafka.broker import Broker
from tests.kafka.processes import wait_for

pytestmark = pytest.mark.both_clients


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
