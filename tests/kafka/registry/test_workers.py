"""Workers on a real broker, reading what Confluent's serializers wrote."""

import base64
import json

import numpy as np
import pytest

from streamnb.consumers.records.formats.registry.client import PREFIX
from tests.kafka.processes import only_error, run_command, wait_for
from tests.kafka.registry import payments
from tests.kafka.registry.payments import as_json, as_protobuf, unlabelled, write_history
from tests.kafka.registry.proxy import HANG_UP
from tests.kafka.registry.writers import record

HISTORY = list(payments.payments(2000, seed=1))
EVENTS = list(map(unlabelled, payments.payments(10_000)))


def succeed(*arguments):
    result = run_command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def train(folder, rows):
    history, model = write_history(folder / "history.csv", rows), folder / "payments.model"
    succeed("train", history, "--id-field", "txn_id", "--categories", "mcc", "-o", model)
    return model


def predict(model, rows):
    events = write_history(model.with_name("events.csv"), rows)
    return list(map(json.loads, succeed("predict", model, events).splitlines()))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("payments"), HISTORY)


@pytest.fixture(scope="module")
def from_csv(model):
    answers = predict(model, EVENTS)
    assert len({answer["probabilities"]["fraud"] for answer in answers}) > 9000  # they differ
    return answers


def send(stream, topic, values):
    stream.inputs.update(stream.produce(topic, [(None, value) for value in values]))


def assert_same(predictions, expected):
    by_id = {prediction["id"]: prediction["probabilities"] for prediction in predictions}
    assert by_id.keys() == {each["id"] for each in expected}
    for label in "fraud", "ok":
        np.testing.assert_allclose(
            [by_id[each["id"]][label] for each in expected],
            [each["probabilities"][label] for each in expected],
            rtol=1e-9,
        )


def writer(format, writers):
    if format == "JSON":
        return lambda row: json.dumps(as_json(row)).encode()
    if format == "Debezium":
        return lambda row: json.dumps(
            {"schema": None, "payload": {"before": None, "after": row, "op": "c"}}, default=str
        ).encode()
    if format == "Debezium in Avro":
        types = payments.TYPES | {
            "opened": {"type": "int", "connect.name": "io.debezium.time.Date"}
        }
        before = ["null", record("Value", **types)]
        write = writers.avro(
            record("Envelope", before=before, after=["null", "Value"], op="string")
        )

        def change(row):
            after = row | {"opened": row["opened"].toordinal() - 719_163}
            return write({"before": None, "after": after, "op": "c"})

        return change
    if format == "Avro":
        return writers.avro(payments.AVRO)
    if format == "Protobuf":
        write = writers.protobuf(payments.payment_class())
        return lambda row: write(as_protobuf(row))
    write = writers.json(payments.JSON_SCHEMA)
    return lambda row: write(as_json(row))


@pytest.mark.parametrize(
    "format, client, options",
    [
        ("JSON", "kafka-python", []),
        ("Debezium", "confluent", ["--unwrap", "payload.after"]),
        ("Debezium in Avro", "confluent", ["--unwrap", "after"]),
        ("Avro", "kafka-python", []),
        ("Protobuf", "confluent", ["--value-format", "protobuf"]),
        ("JSON Schema", "kafka-python", []),
    ],
)
def test_every_format_gives_the_files_probabilities(
    stream, apicurio, writers, model, from_csv, format, options
):
    if format not in ("JSON", "Debezium"):
        options = [*options, "--schema-registry", apicurio.url]
    worker = stream.start("--from", model, *options, model=None)
    values = list(map(writer(format, writers), EVENTS))
    worker.wait_until_ready()
    send(stream, stream.topics.events, values)
    stream.settle()
    assert stream.errors() == []
    assert_same(stream.predictions(), from_csv)


def test_labels_in_avro_are_learned_while_the_schema_evolves(
    stream, apicurio, writers, model, tmp_path
):
    """The second version drops a field, adds one, and has another order and wider types."""
    labels, topic = list(payments.payments(600, seed=2)), stream.topics.labels
    types = {"note": "string", "label": "string"} | dict(reversed(payments.TYPES.items()))
    types |= {"mcc": "string", "age_days": "double"}
    del types["country"]
    first, second = (
        writers.avro(schema, topic)
        for schema in (payments.LABELLED_AVRO, record("Payment", **types))
    )
    for row in labels[300::2]:
        row |= {"country": None, "mcc": str(row["mcc"])}
    values = [second(r | {"note": "new"}) if type(r["mcc"]) is str else first(r) for r in labels]
    assert len({value[:5] for value in values}) == 2

    stream.run("--from", model, "--schema-registry", apicurio.url, model=None)
    send(stream, topic, values)
    stream.settle()
    assert (stream.errors(), stream.export().n_learned) == ([], 2600)
    assert_same(
        predict(tmp_path / f"{stream.name}.model", EVENTS[:200]),
        predict(train(tmp_path, HISTORY + labels), EVENTS[:200]),
    )
    file = write_history(tmp_path / "more.csv", labels[:1])
    assert "has a schema in the registry" in only_error(stream.command("send", file))


@pytest.mark.both_clients
def test_a_worker_logs_in_and_waits_while_the_registry_is_away(
    stream, proxy, writers, model, from_csv
):
    proxy.login = "Basic " + base64.b64encode(b"ann:s3cret").decode()
    env = {PREFIX + "USERNAME": "ann", PREFIX + "PASSWORD": "s3cret"}
    worker = stream.run("--from", model, "--schema-registry", proxy.url, model=None, env=env)
    proxy.fault = HANG_UP
    send(stream, stream.topics.events, map(writers.avro(payments.AVRO), EVENTS[:100]))
    send(stream, stream.topics.events, [b"\0\0\x0f\0\0garbage"])
    worker.wait_for_log("does not answer")
    proxy.fault, before = (503, b""), len(proxy.requests)
    wait_for(lambda: len(proxy.requests) > before + 1, "the worker to ask again")
    assert (stream.errors(), stream.predictions()) == ([], [])
    assert not any(offset > 0 for offset in stream.committed().values())

    proxy.fault = None
    stream.settle()
    assert_same(stream.predictions(), from_csv[:100])
    assert [error["reason"] for error in stream.errors()] == ["undecodable"]
    worker.stop()
    assert "s3cret" not in worker.log
    assert not any(b"s3cret" in value for value in stream.snapshot_records().values())
