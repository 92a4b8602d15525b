"""Snapshots that releases wrote. The files in manifest1/ and manifest2/ are never written again.

Each of 0.1.0's holds the keys and values of a snapshots topic, from a worker of the file's name
that had learned `make_labels(200)` with alpha set to 0.5. The one "from a file" began with a model
that had learned `make_labels(40, first=5000)`. The broker gave no topic ids, as one before Kafka
2.8. That of 0.2.0 holds two topics, after a rebuild that left out the first ten of those labels.
"""

from pathlib import Path

import msgspec
import pytest

import streamnb
from streamnb.consumers.errors import UserError
from tests.kafka.state.test_rebuild import rebuild, trained_file
from tests.kafka.stream import assert_learned_once, make_labels


def install(stream, name):
    """Puts the topics as that release left them, with no offsets for the group."""
    stream.rename(f"released-{name}-{stream.connection.client}")
    topics = stream.topics
    stream.create(topics.labels)
    for topic in topics.control, topics.snapshots:
        stream.create(topic, cleanup_policy="compact")
    stream.produce(topics.control, [(b"alpha", b"0.5")])
    path = Path(__file__).with_name("manifest1") / f"{stream.name}.msgpack"
    stream.produce(topics.snapshots, msgspec.msgpack.decode(path.read_bytes()))
    stream.send_labels(200)
    stream.inputs.clear()


@pytest.mark.both_clients
def test_a_worker_resumes_from_it_without_the_labels_that_it_holds(stream):
    install(stream, "spam")
    stream.remove_records(stream.topics.labels)
    reference = stream.export(last_snapshot=True)
    # What that release's own filter gave.
    assert (reference.n_learned, reference.n_features, reference.alpha) == (200, 19, 0.5)
    assert reference.score_one(stream.labels[0]["text"]) == pytest.approx(0.82050284734, rel=1e-9)
    assert stream.command("set", "--spam-threshold", 0.9).returncode == 0
    worker = stream.run(model=None)
    stream.send_labels(50)
    stream.settle()
    worker.stop()
    assert not stream.unanswered()
    assert_learned_once(stream.export(last_snapshot=True), stream.labels[200:], reference)


def test_it_is_rebuilt_from_its_labels_if_they_account_for_all_that_it_learned(stream):
    install(stream, "multinomial")
    rebuild(stream, offsets=[(0, 0, 9)])
    assert_learned_once(stream.export(), stream.labels[10:], streamnb.MultinomialNB(alpha=0.5))


def test_a_rebuild_asks_for_the_file_that_it_began_with(stream):
    install(stream, "from-a-file")
    with pytest.raises(UserError, match="240 events, and its labels give only 200"):
        rebuild(stream)
    path, trained = trained_file(stream)
    rebuild(stream, start_from=path)
    assert_learned_once(stream.export(), trained + stream.labels, streamnb.MultinomialNB(alpha=0.5))


def test_a_rebuilt_model_opens_whole(stream):
    stream.rename("rebuilt")
    stream.create(stream.topics.labels)
    path = Path(__file__).with_name("manifest2") / "rebuilt.msgpack"
    for role, records in msgspec.msgpack.decode(path.read_bytes()).items():
        stream.create(f"rebuilt.{role}", cleanup_policy="compact")
        stream.produce(f"rebuilt.{role}", records)
    reference = streamnb.MultinomialNB(alpha=0.5)
    assert_learned_once(stream.export(last_snapshot=True), make_labels(200)[10:], reference)
