"""While a format cannot decode, as when its schema registry is away, the worker waits."""

import logging
import threading

import pytest

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka import ModelSpec, Worker, WorkerOptions
from streamnb.consumers.kafka.state.replica import Replica
from tests.kafka.processes import TIMEOUT, wait_for


class Outage:
    def __init__(self, monkeypatch, *methods):
        self.is_on, self.failures = False, 0
        for name in methods:
            monkeypatch.setattr(Replica, name, self._failing(getattr(Replica, name)))

    def _failing(self, method):
        def call(*arguments):
            if self.is_on:
                self.failures += 1
                raise Unavailable("The registry is away.")
            return method(*arguments)

        return call

    def wait_for_retries(self):
        before = self.failures
        wait_for(lambda: self.failures > before + 3, "the worker to try again")


def assert_blames_only_the_registry(log):
    waits = log.count("The registry is away. Waiting for it.")
    assert waits and "Records can be decoded again" in log
    assert log.count("Kafka is available again") <= log.count("Waiting for it.") - waits


@pytest.mark.parametrize("exactly_once", [False, True])
def test_it_waits_while_it_starts_and_while_it_answers(stream, monkeypatch, caplog, exactly_once):
    caplog.set_level(logging.INFO, "streamnb")
    stream.create(stream.topics.labels)
    stream.send_labels(10)
    history = set(stream.inputs)
    outage = Outage(monkeypatch, "answer", "learn")
    options = WorkerOptions(
        model=ModelSpec("multinomial"), start="latest", exactly_once=exactly_once
    )
    worker = Worker(stream.connection, stream.topics, options)
    thread = threading.Thread(target=worker.run)
    outage.is_on = True
    thread.start()
    try:
        for _ in range(2):
            outage.wait_for_retries()
            assert not worker.monitor.ready
            outage.is_on = False
            wait_for(lambda: worker.monitor.ready, "it to be ready")
            stream.settle()
            outage.is_on = True
            stream.send_labels(10)
            stream.send_events(10)
        outage.is_on = False
        stream.settle()
    finally:
        worker.stop()
        thread.join(TIMEOUT)
    assert sorted(stream.answered()) == sorted(stream.inputs - history)
    assert not stream.errors() and stream.status()["learned"] == 30
    assert_blames_only_the_registry(caplog.text)


def test_it_waits_while_it_follows_another_worker(stream, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "streamnb")
    outage = Outage(monkeypatch, "learn")
    options = WorkerOptions(model=ModelSpec("multinomial"), session_timeout=60)
    first, second = (Worker(stream.connection, stream.topics, options) for _ in range(2))
    with first, second:
        outage.is_on = True
        stream.send_labels(10)
        outage.wait_for_retries()
        (waiting,) = (w.monitor for w in (first, second) if not w.monitor.served.model.n_learned)
        assert not waiting.ready
        outage.is_on = False
        wait_for(lambda: waiting.ready and waiting.served.model.n_learned == 10, "it to follow")
    assert_blames_only_the_registry(caplog.text)
