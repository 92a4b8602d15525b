"""The Kafka worker, and what a program needs to start one or to talk to those that run."""

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.oauth import OAuth
from streamnb.consumers.kafka.clients.security import Sasl, Tls
from streamnb.consumers.kafka.history import save_with_offsets
from streamnb.consumers.kafka.join.lifecycle import Joiner
from streamnb.consumers.kafka.join.options import JoinOptions
from streamnb.consumers.kafka.live_model import change_settings, export_model, read_status
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.sender import Sender
from streamnb.consumers.kafka.state.exclusions import Exclusions
from streamnb.consumers.kafka.state.rebuild import rebuild_model
from streamnb.consumers.kafka.state.successor import RebuildOptions
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.worker.lifecycle import Worker
from streamnb.consumers.records.message import Message
from streamnb.consumers.records.schema import Fields
from streamnb.consumers.serving.spec import ModelSpec

__all__ = [
    "Connection",
    "Exclusions",
    "Fields",
    "JoinOptions",
    "Joiner",
    "Message",
    "ModelSpec",
    "OAuth",
    "RebuildOptions",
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
    "rebuild_model",
    "save_with_offsets",
]
