"""A worker inside a user's own program."""

import re
import threading
from pathlib import Path

import confluent_kafka
import pytest

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka import (
    Connection,
    Message,
    ModelSpec,
    Sender,
    Topics,
    Worker,
    WorkerOptions,
    change_settings,
    read_status,
)
from tests.kafka.processes import wait_for
from tests.kafka.stream import make_labels

NEEDS_A_BROKER = re.compile(r"<!-- needs a broker -->\n+```python\n(.*?)```", re.DOTALL)
ROOT = Path(__file__).parents[3]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if NEEDS_A_BROKER.search(page.read_text())
]


@pytest.mark.both_clients
def test_a_worker_runs_for_the_length_of_a_block_and_leaves_no_thread(stream):
    threads = set(threading.enumerate())
    options = WorkerOptions(model=ModelSpec(streamnb.MultinomialNB))
    with Worker(stream.connection, stream.topics, options):
        stream.send_labels(100)
        stream.assert_nothing_lost()
    assert stream.export(last_snapshot=True).n_learned == 100
    wait_for(lambda: set(threading.enumerate()) <= threads, "the worker's threads to end")


def test_a_worker_that_cannot_start_raises(stream):
    stream.create(stream.topics.snapshots)
    with pytest.raises(UserError, match="compact"), Worker(stream.connection, stream.topics):
        pass


@pytest.mark.both_clients
@pytest.mark.slow
def test_a_worker_on_librdkafkas_mock_cluster(client):
    owner = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (node,) = owner.list_topics(timeout=30).brokers.values()
    connection = Connection(f"{node.host}:{node.port}", client, timeout=30, mock=True)
    topics = Topics.named("demo")
    options = WorkerOptions(model=ModelSpec("multinomial"))
    with Worker(connection, topics, options), Sender(connection, topics) as sender:
        sender.send([Message(**row) for row in make_labels(200)])
        change_settings(connection, topics, {"alpha": 0.5})
        wait_for(lambda: read_status(connection, topics)["learned"] == 200, "the labels")
    assert read_status(connection, topics)["settings"]["alpha"] == 0.5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_in_the_docs(page, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in NEEDS_A_BROKER.findall(page.read_text()):
        exec(re.sub(r"(localhost|127\.0\.0\.1):9092", broker.address, block), names)
