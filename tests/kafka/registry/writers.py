"""Confluent's own serializers, each as a function from a record to its bytes."""

import json
import uuid

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.message_factory import GetMessageClass

from streamnb.consumers.records.formats.registry import descriptors


def record(name, /, **types):
    """An Avro schema."""
    fields = [{"name": field, "type": type} for field, type in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(type, name, /, **more):
    return {"type": type, "logicalType": name, **more}


def message_class(text, name, references=None):
    file = descriptors.load(text, references or {})[-1]
    return GetMessageClass(file.pool.FindMessageTypeByName(name))


class Writers:
    def __init__(self, url):
        self.client = SchemaRegistryClient({"url": url, "timeout": 120})

    def avro(self, schema, topic=None, references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return _bound(AvroSerializer(self.client, schema), topic)

    def reference(self, name, schema, references=()):
        subject = uuid.uuid4().hex
        self.client.register_schema(subject, Schema(json.dumps(schema), "AVRO", list(references)))
        return SchemaReference(name, subject, 1)

    def protobuf(self, kind, topic=None):
        serialize = _bound(ProtobufSerializer(kind, self.client), topic)
        return lambda fields: serialize(kind(**fields))

    def json(self, schema, topic=None):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Record", **schema}
        return _bound(JSONSerializer(json.dumps(schema), self.client), topic)


def _bound(serializer, topic):
    context = SerializationContext(topic or uuid.uuid4().hex, MessageField.VALUE)
    return lambda value: serializer(value, context)
