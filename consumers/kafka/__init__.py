"""The Kafka worker, and what a program needs to start one or to talk to those that run."""

from streamnb.consumers.fields import Fields
from streamnb.consumers.kafka.connection import Connection, Sasl, Tls
from streamnb.consumers.kafka.errors import WorkerError
from streamnb.consumers.kafka.live import change_settings, export_model, read_status
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.sender import Sender
from streamnb.consumers.kafka.topics import Topics
from streamnb.consumers.kafka.worker import Worker
from streamnb.consumers.messages import Message
from streamnb.consumers.spec import ModelSpec

__all__ = [
    "Connection",
    "Fields",
    "Message",
    "ModelSpec",
    "Sasl",
    "Sender",
    "Tls",
    "Topics",
    "Worker",
    "WorkerError",
    "WorkerOptions",
    "change_settings",
    "export_model",
    "read_status",
]
