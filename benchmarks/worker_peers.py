"""What people run in place of a worker. The arguments are PEER, BROKER and NAME.

Each reads NAME.labels, predicts, learns, and writes NAME.predictions, until it is killed. None of
them keeps its model anywhere.
"""

import json
import math
import os
import string
import sys
import time
from typing import Any

NUMBERS = "amount", "distance", "age_days"
CATEGORIES = "mcc", "country", "channel", "opened"


def _river() -> Any:
    from river import feature_extraction, naive_bayes

    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()

    def answer(message: dict[str, Any]) -> dict[str, Any]:
        probabilities = model.predict_proba_one(message["text"])
        model.learn_one(message["text"], message["label"])
        prediction = max(probabilities, key=probabilities.get, default=None)
        return {"id": message["id"], "prediction": prediction, "probabilities": probabilities}

    return answer


def plain(broker: str, name: str) -> None:
    """kafka-python with its defaults, json and river."""
    from kafka import KafkaConsumer, KafkaProducer

    answer, producer = _river(), KafkaProducer(bootstrap_servers=broker)
    for record in KafkaConsumer(
        f"{name}.labels", bootstrap_servers=broker, group_id=name, auto_offset_reset="earliest"
    ):
        value = json.dumps(answer(json.loads(record.value))).encode()
        producer.send(f"{name}.predictions", value, record.key)


def _river_on_payments() -> Any:
    """river has no model of mixed features, so one scores the numbers and one the categories."""
    from river import naive_bayes

    gaussian, counting = naive_bayes.GaussianNB(), naive_bayes.MultinomialNB()

    def answer(payment: dict[str, Any]) -> dict[str, Any]:
        numbers = {name: float(payment[name]) for name in NUMBERS if payment[name] is not None}
        counts = {f"{name}={payment[name]}": 1 for name in CATEGORIES if payment[name] is not None}
        first, second = (
            gaussian.joint_log_likelihood(numbers),
            counting.joint_log_likelihood(counts),
        )
        scores = {y: first[y] + second[y] - math.log(gaussian.p_class(y)) for y in first}
        prediction = max(scores, key=scores.get, default=None)
        odds = {y: math.exp(score - scores[prediction]) for y, score in scores.items()}
        total = sum(odds.values())
        gaussian.learn_one(numbers, payment["label"])
        counting.learn_one(counts, payment["label"])
        probabilities = {y: each / total for y, each in odds.items()}
        return {"id": payment["txn_id"], "prediction": prediction, "probabilities": probabilities}

    return answer


def quix(broker: str, name: str) -> None:
    """Quix Streams, which reads and writes JSON with orjson, around river."""
    _run_quix(broker, name, _river(), "json")


def quix_payments(broker: str, name: str) -> None:
    """The same on card payments: in Avro if REGISTRY_URL is set, and otherwise in JSON."""
    from quixstreams.models import SchemaRegistryClientConfig
    from quixstreams.models.serializers.avro import AvroDeserializer

    deserializer: Any = "json"
    if registry := os.environ.get("REGISTRY_URL"):
        config = SchemaRegistryClientConfig(url=registry)
        deserializer = AvroDeserializer(schema_registry_client_config=config)
    _run_quix(broker, name, _river_on_payments(), deserializer)


def _run_quix(broker: str, name: str, answer: Any, deserializer: Any) -> None:
    from quixstreams import Application

    app = Application(
        broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        producer_extra_config={"linger.ms": 20},
        loglevel="WARNING",
    )
    stream = app.dataframe(app.topic(f"{name}.labels", value_deserializer=deserializer))
    stream.apply(answer).to_topic(app.topic(f"{name}.predictions"))
    app.run()


def vowpal_wabbit(broker: str, name: str) -> None:
    """confluent-kafka in batches, msgspec, and one pass of Vowpal Wabbit for each message."""
    import confluent_kafka
    import msgspec
    import pylibvw
    from vowpalwabbit import Workspace

    class Labelled(msgspec.Struct, gc=False):
        id: Any
        text: str
        label: str

    common = {"bootstrap.servers": broker}
    reading = {"group.id": name, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = confluent_kafka.Consumer(common | reading | {"fetch.queue.backoff.ms": 10})
    consumer.subscribe([f"{name}.labels"])
    writing = {"linger.ms": 20, "batch.size": 262_144, "delivery.report.only.error": True}
    producer = confluent_kafka.Producer(common | writing | {"queue.buffering.max.messages": 0})
    workspace = Workspace("--quiet --loss_function logistic --link logistic")
    # Below the Python wrapper, which would cost more than the learning does.
    native = pylibvw.vw
    decode, encode = msgspec.json.Decoder(Labelled).decode, msgspec.json.Encoder().encode
    marks = (string.punctuation + "\r\n").encode()
    spaces = bytes.maketrans(marks, b" " * len(marks))
    output, commit_at = f"{name}.predictions", 0.0
    while True:
        records = consumer.consume(5000, 0.05)
        for record in records:
            message = decode(record.value())
            words = message.text.lower().encode().translate(spaces).decode()
            label = "1 | " if message.label == "spam" else "-1 | "
            (example,) = native._parse(workspace, label + words)
            native.learn(workspace, example)  # leaves the prediction from before the update
            spam = example.get_simplelabel_prediction()
            native._finish_example(workspace, example)
            answer = {
                "id": message.id,
                "prediction": "spam" if spam > 0.5 else "ham",
                "probabilities": {"spam": spam, "ham": 1 - spam},
            }
            producer.produce(output, encode(answer), record.key(), 0)
        if records and time.monotonic() > commit_at:
            producer.flush()
            consumer.commit(asynchronous=True)
            commit_at = time.monotonic() + 1


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (plain, quix, quix_payments, vowpal_wabbit)}
    peers[sys.argv[1]](*sys.argv[2:])
