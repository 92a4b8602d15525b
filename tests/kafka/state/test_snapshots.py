"""The snapshots topic: damage, size, growth, and workers that do not match it."""

import contextlib
import json
import random

import confluent_kafka
import pytest

import streamnb
from streamnb.consumers.kafka import Topics
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.serving.model import ServedModel
from tests.kafka.processes import wait_for
from tests.kafka.stream import Stream, assert_learned_once, learn_and_stop, make_labels

both_clients = pytest.mark.both_clients


def snapshot_ids(stream):
    return [key.split(b"/")[0] for key in stream.snapshot_records() if key.endswith(b"/manifest")]


@pytest.fixture
def topic(stream):
    """The snapshots topic by itself, holding any bytes."""
    stream.create(stream.topics.snapshots, cleanup_policy="compact", max_message_bytes=2000)
    with contextlib.closing(Cluster(stream.connection, stream.topics.group)) as cluster:
        yield SnapshotTopic(cluster, stream.topics.snapshots)


def test_the_furthest_snapshot_wins_and_survives_in_any_order_of_writing(stream, topic):
    rng = random.Random(0)
    written = {}
    for marks in rng.sample(range(100), 12):
        written[marks] = rng.randbytes(rng.randrange(1, 6000))
        topic.save([written[marks]], Manifest(progress=(marks, 0)))
        assert topic.load(bytes)[0] == written[max(written)]
    manifests = [
        json.loads(v) for key, v in stream.snapshot_records().items() if b"manifest" in key
    ]
    assert sorted(manifest["progress"][0] for manifest in manifests) == sorted(written)[-2:]


def test_unfinished_snapshots_are_cleared_away_but_strange_records_are_not(stream, topic):
    stream.produce(stream.topics.snapshots, [(b"a" * 32 + b"/0", b"left"), (b"theirs", b"kept")])
    assert topic.load(bytes) is None
    for marks in range(2):
        topic.save([b"model"], Manifest(progress=(marks, 0)))
    assert b"left" not in stream.snapshot_records().values()
    assert stream.snapshot_records()[b"theirs"] == b"kept"


@both_clients
def test_a_damaged_newest_snapshot(stream):
    for _ in range(2):
        worker = stream.run()
        stream.send_labels(100)
        stream.settle()
        worker.stop()
    previous, newest = snapshot_ids(stream)
    stream.produce(stream.topics.snapshots, [(newest + b"/0", b"rubbish")])
    assert stream.export(last_snapshot=True).n_learned == 100

    worker = stream.run().wait_for_log("damaged")
    stream.send_labels(10)
    stream.assert_nothing_lost()
    worker.kill()

    stream.produce(stream.topics.snapshots, [(previous + b"/manifest", b"rubbish")])
    assert "No snapshot" in stream.start().error()


def test_a_snapshot_from_a_newer_version(stream):
    stream.run().stop()
    stream.produce(stream.topics.snapshots, [(b"f" * 32 + b"/manifest", b'{"version": 99}')])
    assert "newer" in stream.start().error()


def test_a_model_from_a_newer_version_is_not_passed_over_for_an_older_snapshot(stream, topic):
    stream.run().stop()
    served, _ = topic.load(ServedModel.restore)
    newer = served.capture(served.extra) | {"tokenizer_version": 99}
    topic.save(streamnb.model_file.pieces(newer), Manifest(progress=(1, 0)))
    assert "A newer streamnb" in stream.start().error()


@both_clients
def test_a_worker_started_with_another_model(stream):
    stream.run("--classes", "spam,ham")
    stream.send_labels(50)
    others = {
        "bernoulli": stream.start(model="bernoulli"),
        "half_life": stream.start("--half-life", 10),
        "--text-field text": stream.start("--text-field", "body"),
        "--control-topic": stream.start("--control-topic", f"{stream.name}.other"),
        "--classes ham,spam": stream.start("--classes", "spam,eggs"),
    }
    for named, worker in others.items():
        assert named in worker.error()
    stream.assert_nothing_lost()


@both_clients
def test_workers_that_start_together_agree_on_one_model(stream):
    workers = [stream.start(model="multinomial"), stream.start(model="bernoulli")]
    (loser,) = wait_for(lambda: [w for w in workers if not w.is_running], "one to give way")
    assert "another model" in loser.error()
    workers.remove(loser)
    workers[0].wait_for_log(f"Ready: a {stream.status()['model']} model")


@both_clients
def test_a_snapshot_of_50_megabytes(stream):
    rng = random.Random(0)
    model = streamnb.MultinomialNB()
    words = [rng.randbytes(100).hex() for _ in range(500_000)]
    model.learn_one(dict.fromkeys(words, 1), "ham")
    streamnb.save(model, stream.folder / "large.model")
    worker = stream.run("--from", stream.folder / "large.model")
    stream.send_labels(100)
    stream.settle()
    worker.stop()
    newest = snapshot_ids(stream)[-1]
    assert (
        sum(len(v) for key, v in stream.snapshot_records().items() if key.startswith(newest)) > 50e6
    )

    stream.run()
    stream.send_labels(100)
    stream.settle()
    assert not stream.unanswered()
    assert_learned_once(stream.export(), stream.labels, reference=model)


def stored_bytes(stream):
    """What a new reader has to get through."""
    config = {"bootstrap.servers": stream.connection.bootstrap, "enable.partition.eof": True}
    with contextlib.closing(confluent_kafka.Consumer(config | {"group.id": "test"})) as consumer:
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(stream.topics.snapshots, 0, start)])
        total = 0
        while not (record := consumer.poll()).error():
            total += len(record.value() or b"")
    return total


@both_clients
def test_the_snapshot_topic_stays_bounded_under_compaction(stream):
    worker = stream.run("--snapshot-interval", 0.1)
    stream.configure(stream.topics.snapshots, segment_ms=100)  # instead of ten minutes
    stream.send_labels(5000)
    for count in range(1, 13):
        stream.send_labels(1)
        worker.wait_for_log(f"Saved a snapshot of {5000 + count} events")
    worker.stop()
    assert len(snapshot_ids(stream)) == 2
    kept = sum(map(len, stream.snapshot_records().values()))
    wait_for(lambda: stored_bytes(stream) < 2 * kept, "Kafka to compact the topic")

    stream.remove_records(stream.topics.labels)
    stream.run()
    stream.assert_nothing_lost()


def test_from_starts_from_a_file_only_while_there_is_no_snapshot(stream):
    earlier = make_labels(50, first=1000)
    model = streamnb.BernoulliNB(alpha=0.5)
    model.learn_many([row["text"] for row in earlier], [row["label"] for row in earlier])
    streamnb.save(model, path := stream.folder / "trained.model")
    worker = stream.run("--from", path, model=None)
    stream.send_labels(20)
    stream.settle()
    worker.stop()

    stream.run("--from", path, model=None).wait_for_log("Ignoring --from")
    stream.settle()
    assert_learned_once(stream.export(), earlier + stream.labels, streamnb.BernoulliNB(alpha=0.5))


def test_an_export_does_not_learn_its_own_labels_again(stream):
    worker = stream.run()
    stream.send_labels(100)
    stream.settle()
    stream.succeed("export", "-o", path := stream.folder / "exported.model")
    stream.send_labels(100)
    stream.settle()
    worker.stop()

    stream.delete(stream.topics.snapshots)
    stream.run("--from", path)
    stream.send_labels(10)
    stream.assert_nothing_lost()


def test_a_labels_topic_that_ends_before_the_mark(stream, topic):
    stream.run().stop()
    served, _ = topic.load(ServedModel.restore)
    served.extra["kafka"]["marks"] = {"0": 5}
    topic.save(streamnb.model_file.pieces(served.capture(served.extra)), Manifest(progress=(5, 0)))
    assert "Kafka has lost records" in stream.start().error()


def test_send_and_set_go_by_the_manifest_and_do_not_load_the_model(stream, topic):
    stream.run("--text-field", "body").stop()
    manifest = topic.manifest()
    manifest.progress = 1, 0
    topic.save([b"not a model"], manifest)
    for name in snapshot_ids(stream)[:-1]:
        stream.produce(stream.topics.snapshots, [(name + b"/manifest", None)])
    stream.succeed("send", "-", input='{"text": "hello"}')
    assert json.loads(stream.records(stream.topics.events)[0].value()) == {"body": "hello"}
    stream.succeed("set", "--alpha", 2)
    assert "has no spam_threshold" in stream.command("set", "--spam-threshold", 0.9).stderr


def test_a_labels_topic_that_has_gained_an_id_is_the_same_topic(stream, topic):
    learn_and_stop(stream, 100)
    served, _ = topic.load(ServedModel.restore)
    labels_id, served.extra["kafka"]["labels_id"] = served.extra["kafka"]["labels_id"], None
    topic.save(
        streamnb.model_file.pieces(served.capture(served.extra)), Manifest(progress=(100, 1))
    )
    learn_and_stop(stream, 10)
    assert_learned_once(stream.export(), stream.labels)
    assert topic.load(ServedModel.restore)[0].extra["kafka"]["labels_id"] == labels_id


def test_an_export_that_python_has_corrected_does_not_learn_its_labels_again(stream):
    learn_and_stop(stream, 100)
    model = stream.export()
    for row in stream.labels[:30]:
        model.unlearn_one(row["text"], row["label"])
    streamnb.save(model, path := stream.folder / "corrected.model")
    stream.delete(stream.topics.snapshots)
    learn_and_stop(stream, 10, "--from", path)
    assert_learned_once(stream.export(), stream.labels[30:])


@both_clients
def test_topics_that_a_restart_does_not_name_are_the_snapshots(stream):
    own = {role: f"{stream.name}-{role}" for role in ("events", "predictions")}
    stream.topics = Topics.named(stream.name, **own)
    learn_and_stop(
        stream, 10, "--events-topic", own["events"], "--predictions-topic", own["predictions"]
    )
    stream.run()
    stream.send_events(10)
    stream.assert_nothing_lost()
    assert not stream.partitions(f"{stream.name}.events")
    assert "--events-topic" in stream.start("--events-topic", f"{stream.name}.other").error()


@pytest.mark.parametrize("classes", [20, 100])
def test_a_snapshot_takes_at_most_one_more_copy_of_the_model(stream, classes):
    model = streamnb.MultinomialNB()
    for label in range(classes):
        model.learn_one({"w0": 1}, label)
    model.learn_one({f"w{number}": 1 for number in range(20_000_000 // classes - 10_000)}, 0)
    streamnb.save(model, path := stream.folder / "large.model")
    size = path.stat().st_size / 1e6
    empty = Stream(stream.connection.bootstrap, stream.folder)
    with contextlib.closing(empty):
        baseline = empty.run().megabytes()
    for flags in ["--from", path], []:
        worker = stream.run(*flags, "--snapshot-interval", 0.1)
        stream.send(stream.topics.labels, [{"text": "w1 new", "label": 1}])
        worker.wait_for_log("Saved a snapshot")
        # The model with its hash table, its copy, and the clients' buffers.
        assert worker.megabytes("VmHWM") - baseline < 2.4 * size + 100
        worker.kill()
