"""A broker that comes back without the end of its log, and gives those offsets to new records."""

import contextlib
import signal

import pytest

from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.processes import only_error
from tests.kafka.stream import Stream, assert_learned_once, learn_and_stop


@pytest.fixture(scope="module")
def truncated(broker, tmp_path_factory):
    """For each client, a stream whose worker was "stopped" and one whose worker was "running".
    Each had answered 150 labels and events; 50 of each were then lost, and 60 more sent."""
    with contextlib.ExitStack() as stack:
        streams = {}
        for client in CLIENTS:
            for state in "stopped", "running":
                stream = Stream(broker.address, tmp_path_factory.mktemp("logs"), client)
                streams[client, state] = stack.enter_context(contextlib.closing(stream))
                worker = stream.run("--partitions", 1, "--snapshot-interval", 0.2)
                for count in 100, 50:
                    stream.send_labels(count)
                    stream.send_events(count)
                stream.settle()
                stream.wait_for_snapshot()
                worker.stop() if state == "stopped" else worker.signal(signal.SIGSTOP)
        broker.kill()
        try:
            for stream in streams.values():
                assert [broker.cut_log(topic, 100) for topic in stream.topics.inputs] == [100, 100]
        finally:
            broker.start()
        for stream in streams.values():
            stream.reconnect()
            del stream._producer  # it remembers the lost records' sequence numbers
            stream.send_labels(60)
            stream.send_events(60)
            assert list(map(stream.ends, stream.topics.inputs)) == [{0: 160}] * 2
        yield streams


@pytest.mark.both_clients
@pytest.mark.parametrize("state", ["stopped", "running"])
def test_it_is_noticed_and_accept_gap_learns_and_answers_every_new_record(truncated, client, state):
    stream = truncated[client, state]
    if state == "running":
        stream.workers[0].signal(signal.SIGCONT)
    worker = stream.workers[0] if state == "running" else stream.start()
    error = worker.error()
    assert "lost records" in error and "offsets 100 to 149" in error
    assert "lost records" in only_error(stream.command("rebuild"))

    learn_and_stop(stream, 1, "--accept-gap")
    worker = stream.run()  # it needs accepting only once
    stream.send_events(1)
    stream.settle()
    assert_learned_once(stream.export(), stream.labels)
    answers = [(each["source"]["topic"], each["source"]["offset"]) for each in stream.predictions()]
    for topic in stream.topics.inputs:
        assert all(answers.count((topic, offset)) >= 2 for offset in range(100, 150))
