"""What people run in place of a worker. The arguments are PEER, BROKER and NAME.

Each reads NAME.labels, predicts, learns, and writes NAME.predictions, until it is killed. None of
them keeps its model anywhere.
"""

import json
import string
import sys
import time
from typing import Any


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


def quix(broker: str, name: str) -> None:
    """Quix Streams, which reads and writes JSON with orjson, around river."""
    from quixstreams import Application

    app = Application(
        broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        producer_extra_config={"linger.ms": 20},
        loglevel="WARNING",
    )
    stream = app.dataframe(app.topic(f"{name}.labels"))
    stream.apply(_river()).to_topic(app.topic(f"{name}.predictions"))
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
    peers = {peer.__name__: peer for peer in (plain, quix, vowpal_wabbit)}
    peers[sys.argv[1]](*sys.argv[2:])
