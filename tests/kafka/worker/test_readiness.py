"""A worker is ready only while it consumes, and replaces a consumer that does not."""

import signal

import pytest

from streamnb.consumers.kafka import ModelSpec, Worker, WorkerOptions
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.worker import member
from tests.kafka.processes import wait_for

pytestmark = pytest.mark.both_clients


def test_a_worker_that_waits_to_join_the_group_is_not_ready(stream):
    frozen = stream.run("--session-timeout", 60)
    frozen.signal(signal.SIGSTOP)  # the group now waits for it
    waiting = stream.start()
    waiting.wait_for_log("Metrics at")
    wait_for(lambda: stream.status()["workers"] == 2, "it to ask to join")
    assert waiting.probe("/readyz") == 503 and "Ready" not in waiting.log
    frozen.signal(signal.SIGCONT)
    waiting.wait_until_ready()
    wait_for(lambda: waiting.probe("/readyz") == 200, "it to be ready")


def test_a_consumer_that_stops_getting_records_is_reported_and_replaced(stream, monkeypatch):
    monkeypatch.setattr(member, "_STALL_TIMEOUT", 0.5)
    client, made = client_for(stream.connection), []
    make = client.group_consumer
    monkeypatch.setattr(client, "group_consumer", lambda *a: made.append(make(*a)) or made[-1])
    options = WorkerOptions(model=ModelSpec("multinomial"), session_timeout=3, partitions=1)
    with Worker(stream.connection, stream.topics, options) as worker:
        stream.send_labels(10)
        stream.settle()
        made[0]._consumer.pause(*made[0].assignment())
        stream.send_labels(10)
        wait_for(lambda: not worker.monitor.ready, "it to be not ready")
        stream.assert_nothing_lost()
        wait_for(lambda: worker.monitor.ready, "it to be ready again")
    assert len(made) == 2
