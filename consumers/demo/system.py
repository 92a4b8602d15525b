"""A broker and a worker in this process, used through Kafka alone, as any other client would."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka import Connection, Sender, Topics, Worker, WorkerOptions
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.control import control_records
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.spec import ModelSpec

_TIMEOUT = 60.0
_TOPICS = Topics.named("demo")


class Prediction(msgspec.Struct, gc=False):
    id: int
    prediction: Any


_DECODER = msgspec.json.Decoder(Prediction)


class System:
    def __init__(self, stack: contextlib.ExitStack, spec: ModelSpec) -> None:
        self.address = stack.enter_context(_embedded_broker())
        connection = Connection(self.address, "confluent", timeout=_TIMEOUT, mock=True)
        worker = stack.enter_context(Worker(connection, _TOPICS, WorkerOptions(model=spec)))
        assert worker.monitor.served is not None
        #: Only ever looked at: every change to it goes through Kafka.
        self.served = worker.monitor.served
        self._sender = stack.enter_context(Sender(connection, _TOPICS))
        cluster = stack.enter_context(contextlib.closing(Cluster(connection, _TOPICS.group)))
        control = stack.enter_context(contextlib.closing(CompactedWriter(cluster, _TOPICS.control)))
        self._write = lambda settings: control.write(control_records(settings))
        self._write({"alpha": None})  # connects now, so that no later change is timed with that
        consumer = client_for(connection).range_consumer(connection, "demo.viewer")
        self._consumer = stack.enter_context(contextlib.closing(consumer))
        outputs = cluster.existing([_TOPICS.predictions, _TOPICS.errors]).values()
        consumer.assign({partition: 0 for topic in outputs for partition in topic.partitions})

    def exchange(self, messages: Sequence[Message]) -> list[Prediction]:
        """Sends the messages, and waits for a prediction or an error record for each."""
        awaited = len(messages) - len(self._sender.send(messages))
        predictions: list[Prediction] = []

        def all_answered() -> bool:
            nonlocal awaited
            for batch in self._consumer.poll(0.02) if awaited else ():
                awaited -= len(batch)
                if batch.topic == _TOPICS.predictions:
                    predictions.extend(map(_DECODER.decode, filter(None, batch.values)))
            return awaited <= 0

        _wait_until(all_answered)
        return predictions

    def change(self, settings: Mapping[str, Any]) -> float:
        """Writes to the control topic, and returns the seconds until the worker had followed."""

        def followed() -> bool:
            time.sleep(0.005)
            return settings.items() <= self.served.settings.values.items()

        start = time.monotonic()
        self._write(settings)
        _wait_until(followed)
        return time.monotonic() - start


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise UserError(f"the demo's worker has not answered for {_TIMEOUT:.0f} seconds")


@contextlib.contextmanager
def _embedded_broker() -> Iterator[str]:
    """librdkafka's mock cluster, on loopback. It lives as long as the client that asked for it."""
    try:
        import confluent_kafka
    except ModuleNotFoundError:
        raise UserError(
            "the demo's broker comes with confluent-kafka: install streamnb with its `fast` extra"
        ) from None
    owner = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (node,) = owner.list_topics(timeout=_TIMEOUT).brokers.values()
    yield f"{node.host}:{node.port}"
