"""The topics that a worker makes, and those that it refuses."""

import pytest

from streamnb.consumers.kafka import Connection, Topics, WorkerError


def test_topics_are_made_so_that_kafka_keeps_the_model(stream):
    stream.run()
    topics = stream.topics
    assert stream.config(topics.labels)["retention.ms"] == "-1"
    for topic in topics.control, topics.snapshots:
        assert stream.config(topic)["cleanup.policy"] == "compact"
    counts = [len(stream.partitions(topic)) for topic in topics.specs(None)]
    assert dict(zip(topics.specs(None), counts, strict=True)) == {
        **dict.fromkeys([topics.labels, topics.control, topics.snapshots, topics.errors], 1),
        **dict.fromkeys([topics.events, topics.predictions], 6),
    }


@pytest.mark.parametrize(
    ("role", "settings", "remedy"),
    [
        ("snapshots", {}, "cleanup.policy=compact"),
        ("control", {"cleanup_policy": "compact,delete"}, "cleanup.policy=compact"),
        ("control", {"cleanup_policy": "compact", "partitions": 2}, "Re-create it with one"),
        ("labels", {"cleanup_policy": "compact"}, "cleanup.policy=delete"),
    ],
)
def test_a_topic_that_would_lose_the_model_is_refused(stream, role, settings, remedy):
    topic = getattr(stream.topics, role)
    stream.create(topic, **settings)
    error = stream.start().error()
    assert topic in error and remedy in error


def test_every_topic_can_have_a_name_of_its_own(stream):
    roles = "labels", "events", "predictions", "control", "errors"
    names = {role: f"{stream.name}-own-{role}" for role in roles}
    stream.topics = Topics.named(stream.name, **names)
    stream.run(*(word for role, name in names.items() for word in (f"--{role}-topic", name)))
    stream.send_labels(10)
    stream.send_events(10)
    stream.assert_nothing_lost()
    stream.succeed("set", "--alpha", 3)  # finds the control topic through the snapshot
    assert len(stream.records(names["control"])) == 1
    stream.succeed("send", "-", input='{"text": "hello"}')
    assert len(stream.records(names["events"])) == 11


def test_a_wrong_option_leaves_no_topics_behind(stream):
    assert "unknown model" in stream.start(model="bayes").error()
    assert not stream.partitions(stream.topics.labels)


@pytest.mark.parametrize("names", [{"name": "my model"}, {"name": "m", "predictions": "m.events"}])
def test_names_that_cannot_work(names):
    with pytest.raises(WorkerError, match="topic"):
        Topics.named(**names)


@pytest.mark.parametrize("address", ["", "kafka", "kafka:port", "http://kafka:9092", "a:1,"])
def test_addresses_that_cannot_work(address):
    with pytest.raises(WorkerError, match="HOST:PORT"):
        Connection(address)
