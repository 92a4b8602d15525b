"""One model's topics as a user has them: written and read with plain clients."""

import contextlib
import json
import random
import threading
import uuid
from functools import cached_property

import confluent_kafka
import numpy as np
from confluent_kafka import TopicPartition

import streamnb
from streamnb.consumers.kafka import Connection, Topics, export_model, read_status
from tests.kafka.administrator import Administrator
from tests.kafka.processes import TIMEOUT, WorkerProcess, run_command, wait_for

_WORDS = {
    "spam": [f"w{number}" for number in range(60)],
    "ham": [f"w{number}" for number in range(40, 100)],
}


def make_labels(count, first=0):
    """Each has a word of its own, so that a model shows which it learned and how often."""
    rng = random.Random(first)
    labels = []
    for number in range(first, first + count):
        label = rng.choice(["spam", "ham"])
        text = " ".join([f"only{number}", *rng.choices(_WORDS[label], k=6)])
        labels.append({"id": f"m{number}", "text": text, "label": label})
    return labels


def make_events(count, first=0):
    return [{"id": f"e{row['id']}", "text": row["text"]} for row in make_labels(count, first)]


def assert_learned_once(model, labels, reference=None):
    """The model is what the library makes of the labels in a plain loop."""
    reference = reference or streamnb.MultinomialNB()
    for row in labels:
        reference.learn_one(row["text"], row["label"])
    assert (model.n_learned, model.n_features) == (reference.n_learned, reference.n_features)
    texts = [row["text"] for row in labels]
    columns = [model.classes_.index(label) for label in reference.classes_]
    np.testing.assert_allclose(
        model.score_many(texts)[:, columns], reference.score_many(texts), rtol=1e-9
    )


def times_learned(model, labels):
    """For each label, the count of its own word in a multinomial model with alpha 1."""
    never_in = {"spam": _WORDS["ham"][-1], "ham": _WORDS["spam"][0]}
    unit = {label: model.p_feature_given_class(word, label) for label, word in never_in.items()}
    chances = (model.p_feature_given_class(r["text"].split()[0], r["label"]) for r in labels)
    return [max(0, round(p / unit[r["label"]]) - 1) for p, r in zip(chances, labels, strict=True)]


def learn_and_stop(stream, count, *flags):
    worker = stream.run(*flags)
    stream.send_labels(count)
    stream.settle()
    worker.stop()


@contextlib.contextmanager
def under_load(stream, labels=60):
    """A steady flow of labels and events for as long as the block lasts."""
    done = threading.Event()

    def feed():
        while not done.wait(0.05):
            stream.send_labels(labels)
            stream.send_events(20)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        done.set()
        feeder.join()


def source_of(prediction):
    return tuple(prediction["source"][part] for part in ("topic", "partition", "offset"))


class Stream(Administrator):
    def __init__(self, address, folder, client="kafka-python"):
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.topics = Topics.named(self.name)
        super().__init__(address, self.topics.group)
        self.connection = Connection(address, client, timeout=30)
        self.folder = folder
        self.workers = []
        #: Every label that was sent with `send_labels`.
        self.labels = []
        #: The topic, partition and offset of every input that was sent.
        self.inputs = set()
        self._written = set()
        self._read = {}

    def rename(self, name):
        self.name, self.topics = name, Topics.named(name)
        self._group = self.topics.group

    def close(self):
        for worker in self.workers:
            worker.kill()
        for consumer, _, _ in self._read.values():
            consumer.close()
        super().close()

    # The product

    @property
    def flags(self):
        connection = self.connection
        where = ["-b", connection.bootstrap, "--name", self.name, "--client", connection.client]
        return [*where, "--connect-timeout", connection.timeout]

    def start(self, *flags, model="multinomial", env=None):
        """A worker, without waiting for it."""
        chosen = ["--model", model] if model else []
        arguments = [*self.flags, *chosen, "--session-timeout", 3, "--log-format=text", *flags]
        log_path = self.folder / f"{self.name}-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(arguments, log_path, env))
        return self.workers[-1]

    def run(self, *flags, **options):
        """A worker that is ready."""
        return self.start(*flags, **options).wait_until_ready()

    def command(self, name, *arguments, **options):
        return run_command(name, *self.flags, *arguments, **options)

    def succeed(self, name, *arguments, **options):
        result = self.command(name, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return result

    def status(self):
        return read_status(self.connection, self.topics)

    def export(self, **options):
        path = self.folder / f"{self.name}.model"
        export_model(self.connection, self.topics, path, **options)
        return streamnb.load(path)

    # Writing

    def producer(self, **config):
        defaults = {"enable.idempotence": True, "partitioner": "murmur2_random", "linger.ms": 2}
        defaults["queue.buffering.max.messages"] = 0
        return confluent_kafka.Producer(self._config | defaults | config)

    @cached_property
    def _producer(self):
        return self.producer()

    def produce(self, topic, records, producer=None, **options):
        """Records are (key, value) in bytes. Returns the topic, partition and offset of each."""
        producer = self._producer if producer is None else producer
        self._written.add(topic)
        reports = []
        for key, value in records:
            producer.produce(
                topic, value, key, on_delivery=lambda _, sent: reports.append(sent), **options
            )
        assert producer.flush(TIMEOUT) == 0
        assert not any(sent.error() for sent in reports)
        return [(sent.topic(), sent.partition(), sent.offset()) for sent in reports]

    def send(self, topic, rows, **options):
        records = [(str(row.get("id")).encode(), json.dumps(row).encode()) for row in rows]
        self.inputs.update(self.produce(topic, records, **options))

    def send_labels(self, count, **options):
        rows = make_labels(count, first=len(self.labels))
        self.labels += rows
        self.send(self.topics.labels, rows, **options)

    def send_flipped_labels(self, count):
        """Labels that are all wrong, and that `labels` leaves out. Gives their ids."""
        rows = make_labels(count, first=10**7 + len(self.inputs))
        flip = {"spam": "ham", "ham": "spam"}
        self.send(self.topics.labels, [row | {"label": flip[row["label"]]} for row in rows])
        return [row["id"] for row in rows]

    def send_events(self, count):
        self.send(self.topics.events, make_events(count))

    # Reading

    def records(self, topic):
        """All that a topic holds for a read_committed consumer, once the transactions that are
        open now have ended. Only what is new since the last call is fetched."""
        if topic not in self._read:
            config = {"group.id": "test", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
            config |= {"fetch.queue.backoff.ms": 10, "isolation.level": "read_committed"}
            config["enable.partition.eof"] = True  # only that passes a transaction's marker
            consumer = confluent_kafka.Consumer(self._config | config)
            start = confluent_kafka.OFFSET_BEGINNING
            consumer.assign([TopicPartition(topic, n, start) for n in self.partitions(topic)])
            self._read[topic] = consumer, [], {}
        consumer, records, reached = self._read[topic]
        ends = self.ends(topic)

        def reached_the_ends():
            while batch := consumer.consume(10_000, 0):
                for record in batch:
                    if not record.error():
                        records.append(record)
                        reached[record.partition()] = record.offset() + 1
                    elif record.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                        reached[record.partition()] = record.offset()
            return all(reached.get(number, 0) >= end for number, end in ends.items())

        wait_for(reached_the_ends, f"the end of {topic}")
        return records

    def committed(self):
        return self.committed_in({*self.topics.inputs, *self._written})

    def predictions(self):
        return [json.loads(record.value()) for record in self.records(self.topics.predictions)]

    def errors(self):
        """The headers of each error record as text, with its `key` and `value`."""
        return [
            {name: text.decode() for name, text in record.headers()}
            | {"key": record.key(), "value": record.value()}
            for record in self.records(self.topics.errors)
        ]

    def ask(self, **message):
        """The prediction for one event."""
        message["id"] = uuid.uuid4().hex
        self.send(self.topics.events, [message])
        wanted = message["id"].encode()

        def answers():
            return [r for r in self.records(self.topics.predictions) if r.key() == wanted]

        return json.loads(wait_for(answers, "a prediction")[0].value())

    def snapshot_records(self):
        """What the snapshots topic holds once it is compacted, oldest first."""
        latest = {record.key(): record.value() for record in self.records(self.topics.snapshots)}
        return {key: value for key, value in latest.items() if value is not None}

    # Checking

    def settle(self, timeout=TIMEOUT):
        """Wait until the group has committed every input."""
        wanted = {}
        for topic, number, offset in self.inputs:
            wanted[topic, number] = max(offset + 1, wanted.get((topic, number), 0))

        def done():
            assert any(worker.is_running for worker in self.workers) or not self.workers
            committed = self.committed()
            return all(committed.get(partition, 0) >= end for partition, end in wanted.items())

        wait_for(done, "the workers to commit every input", timeout)

    def wait_for_snapshot(self, timeout=TIMEOUT):
        """Wait until the newest snapshot is as far as the live model."""

        def caught_up():
            status = self.status()
            return status["snapshot"]["learned"] == status["learned"]

        wait_for(caught_up, "a snapshot of the live model", timeout)

    def answered(self):
        """The source of every prediction and error record."""
        refused = [
            (error["source_topic"], int(error["source_partition"]), int(error["source_offset"]))
            for error in self.errors()
        ]
        return [*refused, *map(source_of, self.predictions())]

    def unanswered(self):
        return self.inputs - set(self.answered())

    def assert_nothing_lost(self):
        """Every input has an answer, and the model has learned every label exactly once."""
        self.settle()
        assert not self.unanswered()
        assert_learned_once(self.export(), self.labels)

    def delete(self, topic):
        super().delete(topic)
        self.inputs = {source for source in self.inputs if source[0] != topic}
        self.__dict__.pop("_producer", None)  # it remembers the topic's sequence numbers
