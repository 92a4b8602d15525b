"""Creating topics on a cluster whose policy refuses some of their settings."""

import shutil
import subprocess
from pathlib import Path

import pytest

from streamnb.consumers.kafka import Topics
from tests.kafka.broker import Broker

pytestmark = pytest.mark.both_clients

POLICY = Path(__file__).with_name("ManagedPolicy.java")


@pytest.fixture(scope="module")
def broker(kafka_jars, tmp_path_factory):
    if not shutil.which("javac"):
        pytest.skip("the policy needs a Java compiler, and `javac` is not on PATH")
    classes = tmp_path_factory.mktemp("classes")
    compiler = ["javac", "-proc:none", "-cp", kafka_jars / "*", "-d", classes]
    subprocess.run([*compiler, POLICY], check=True)
    properties = {"create.topic.policy.class.name": POLICY.stem}
    with Broker(properties=properties, classes=classes) as running:
        yield running


def name_with(stream, prefix):
    stream.name = prefix + stream.name
    stream.topics = Topics.named(stream.name, group=stream.topics.group)


@pytest.mark.parametrize(("prefix", "segment_ms"), [("", 600_000), ("serverless", 604_800_000)])
def test_topics_get_what_is_essential_and_the_tuning_that_is_allowed(stream, prefix, segment_ms):
    name_with(stream, prefix)
    stream.run("--group", stream.topics.group)
    stream.send_labels(10)
    stream.assert_nothing_lost()
    assert stream.config(stream.topics.labels)["retention.ms"] == "-1"
    for config in map(stream.config, [stream.topics.snapshots, stream.topics.control]):
        assert (config["cleanup.policy"], int(config["segment.ms"])) == ("compact", segment_ms)


def test_the_advice_lists_only_what_is_essential(stream):
    name_with(stream, "closed")
    error = stream.start().error()
    assert "Cannot create topics (Topics are made by the platform team)" in error
    assert f"{stream.topics.snapshots} (partitions=1, cleanup.policy=compact)" in error
    assert f"{stream.topics.control} (partitions=1, cleanup.policy=compact)" in error
