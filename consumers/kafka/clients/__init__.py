"""Talking to Kafka. Adapters give kafka-python and confluent-kafka the one interface of `base`."""

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Client
from streamnb.consumers.kafka.clients.connection import Connection


def client_for(connection: Connection) -> Client:
    if connection.client == "kafka-python":
        from streamnb.consumers.kafka.clients import kafka_python

        return kafka_python
    try:
        from streamnb.consumers.kafka.clients import confluent
    except ModuleNotFoundError:
        raise WorkerError(
            "--client confluent needs confluent-kafka: install streamnb with its `fast` extra."
        ) from None
    return confluent
