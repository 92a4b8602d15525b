"""What a worker tells those who watch it: Prometheus metrics, and whether it is alive and ready."""

import collections
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.consumers.monitoring.logs import printable
from streamnb.consumers.monitoring.traffic import Traffic
from streamnb.consumers.records.message import Reason, label_name
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import AUTO

# Far longer than any one step of a worker, a wait for an unreachable broker included.
MAX_SILENCE = 120.0
# A consuming worker confirms it several times a second. One that waits for a failover does not.
MAX_UNCONFIRMED = 10.0
# Whoever sends labels chooses the classes, and each is a series in Prometheus.
MAX_CLASSES = 50
_OTHER_CLASSES = "(other)"
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Monitor:
    """The worker reports to this once a batch, and sets its attributes as things change.

    Whatever can be read off the model is read only when Prometheus asks.
    """

    def __init__(self) -> None:
        self.served: ServedModel | None = None
        self._ready_until = 0.0
        #: For each input topic, the messages that the group has yet to commit.
        self.lag: Mapping[str, int] = {}
        #: When the newest snapshot was taken, as `time.time()` gives it.
        self.snapshot_taken: float | None = None
        self.generation: int | None = None
        #: For a server, which is ready without Kafka too.
        self.kafka_available: bool | None = None
        #: By input topic, and by verdict. Prometheus's counters cost as much as a prediction.
        self.predictions: dict[str, int] = collections.defaultdict(int)
        self.verdicts: dict[str, int] = collections.defaultdict(int)
        self._predicted: dict[Any, int] = collections.defaultdict(int)
        self._refusals: dict[str, int] = collections.defaultdict(int)
        # By input topic: how many were refused since one was last taken, and the last reason.
        self._refused_in_a_row: dict[str, tuple[int, str]] = {}
        self._taught_by: set[str] = set()
        self.registry = registry = CollectorRegistry()
        self._heard = time.monotonic()

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"streamnb_{name}", help, labels, registry=registry)

        self._replayed = counter("replayed_labels", "Labels predicted after they were learned.")
        self._ignored = counter("ignored_labels", "Labels on the events topic, not learned.")
        self._expired = counter("expired_events", "Removed by Kafka while unanswered.", "topic")
        self._latency = Histogram(
            "streamnb_latency_seconds",
            "From the timestamp of a batch's first message until its predictions are sent.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._heard < MAX_SILENCE

    @property
    def ready(self) -> bool:
        """Whether the worker has caught up, is in the group, and gets its records."""
        return time.monotonic() < self._ready_until

    @ready.setter
    def ready(self, is_ready: bool) -> None:
        self._ready_until = time.monotonic() + MAX_UNCONFIRMED if is_ready else 0.0

    def beat(self) -> None:
        """Says that the worker is not stuck. Waiting for Kafka counts: a restart would not help."""
        self._heard = time.monotonic()

    def answered(self, topic: str, results: Results) -> None:
        self.predictions[topic] += (count := len(results.accepted))
        if count == 1:
            self._predicted[results.prediction] += 1
        elif count:
            counts = np.bincount(results.columns[results.n_untaught :])
            for column in counts.nonzero()[0].tolist():
                self._predicted[results.classes[column]] += int(counts[column])
        if results.refusals or self._refused_in_a_row:
            self._count_refusals(topic, results)
        if results.replayed:
            self._replayed.inc(results.n_replayed)
        if results.ignored_labels:
            self._ignored.inc(results.ignored_labels)
        if count == 1 == len(verdicts := results.verdicts):
            self.verdicts[verdicts[0]] += 1
        else:
            for verdict in set(results.verdicts):
                self.verdicts[verdict] += results.verdicts.count(verdict)

    def took_labels(self, interface: str) -> None:
        """For a server, which does not count those as predictions."""
        self._taught_by.add(interface)
        self._refused_in_a_row.pop(interface, None)

    def traffic(self) -> Traffic:
        """Since the start."""
        refusals = dict(collections.Counter(dict(self._refusals)).most_common())
        unseen_share = self.served.unseen.share if self.served else None
        traffic = Traffic(dict(self._by_class_name().most_common()), refusals, unseen_share)
        for topic, (count, reason) in dict(self._refused_in_a_row).items():
            has_answers = self.predictions[topic] > 0 or topic in self._taught_by
            traffic.note_refused(topic, count, reason, has_answers=has_answers)
        return traffic

    def refused(self, reason: str, count: int) -> None:
        """For a joiner, which has no results."""
        self._refusals[reason] += count

    def expired(self, topic: str, count: int) -> None:
        self._expired.labels(topic).inc(count)

    def sent(self, timestamp: float) -> None:
        """A batch has been answered, whose first message was produced at `timestamp` seconds."""
        self._latency.observe(max(0.0, time.time() - timestamp))

    def collect(self) -> Iterator[Metric]:
        yield _counts("predictions", "Predictions, by input topic.", "topic", self.predictions)
        yield _counts("verdicts", "The spam filter's verdicts.", "verdict", self.verdicts)
        # With every reason, so that the first error shows as an increase.
        errors = {reason.value: self._refusals.get(reason, 0) for reason in Reason}
        yield _counts("errors", "Messages that could not be used.", "reason", errors)
        in_a_row = dict.fromkeys(self.predictions, 0)
        in_a_row |= {topic: count for topic, (count, _) in dict(self._refused_in_a_row).items()}
        yield _gauges("refused_in_a_row", "Since an input was last taken.", "topic", in_a_row)
        ready = self.ready and self.alive
        yield _gauge("ready", "1 if the worker has caught up and is consuming.", ready)
        yield _gauges(
            "lag_messages", "Messages that the group has yet to commit.", "topic", self.lag
        )
        yield _gauge("generation", "Rises with each rebuild of the model.", self.generation)
        if self.kafka_available is not None:
            yield _gauge("kafka_available", "0 while a server cannot follow.", self.kafka_available)
        age = None if self.snapshot_taken is None else time.time() - self.snapshot_taken
        yield _gauge("snapshot_age_seconds", "The age of the newest snapshot.", age)
        if served := self.served:
            yield from _model_gauges(served)
            yield from self._class_metrics(served)

    def _class_metrics(self, served: ServedModel) -> Iterator[Metric]:
        """The model's first classes are the same on every worker, and stay the same."""
        shown = {
            name: printable(name) for name in map(label_name, served.model.classes_[:MAX_CLASSES])
        }
        predicted = collections.Counter(dict.fromkeys(shown.values(), 0))
        for name, count in self._by_class_name().items():
            predicted[shown.get(name, _OTHER_CLASSES)] += count
        yield _counts("predicted", "Predictions, by predicted class.", "class", predicted)
        scores = served.metrics.by_class()
        for figure in "precision", "recall":
            found = {shown[y]: getattr(scores[y], figure) for y in shown if y in scores}
            known = {name: value for name, value in found.items() if value is not None}
            yield _gauges(figure, f"The {figure} over the latest labels.", "class", known)

    def _by_class_name(self) -> collections.Counter[str]:
        counts: collections.Counter[str] = collections.Counter()
        for label, count in dict(self._predicted).items():
            if label is not None:
                counts[label_name(label)] += count
        return counts

    def _count_refusals(self, topic: str, results: Results) -> None:
        if results.accepted:
            self._refused_in_a_row.pop(topic, None)
        last_taken = results.accepted[-1] if results.accepted else -1
        count, reason = self._refused_in_a_row.get(topic, (0, ""))
        for position, refusal in results.refusals:
            reason = refusal.reason.value
            self._refusals[reason] += 1
            count += position > last_taken
        if count:
            self._refused_in_a_row[topic] = count, reason


def _model_gauges(served: ServedModel) -> Iterator[GaugeMetricFamily]:
    model, metrics, settings = served.model, served.metrics, served.settings
    yield _gauge("learned_events", "Events that the model has learned.", model.n_learned)
    yield _gauge("features", "The size of the vocabulary.", model.n_features)
    yield _gauge("classes", "Classes that the model knows.", len(model.classes_))
    yield _gauge("accuracy", "Accuracy over the latest labels.", metrics.accuracy)
    yield _gauge("log_loss", "Log loss over the latest labels.", metrics.log_loss)
    is_alone = served.knows_one_class
    yield _gauge("one_class", "1 while accuracy means nothing: there is one class.", is_alone)
    yield _gauge("unseen_share", "Of recent features, those never learned.", served.unseen.share)
    numbers = {name: v for name, v in settings.current.items() if isinstance(v, int | float)}
    yield _gauges("setting", "The value in use.", "name", numbers)
    tuned = {name: settings.values[name] == AUTO for name in numbers}
    yield _gauges("setting_auto", "1 while the setting tunes itself.", "name", tuned)
    yield _gauge("invalid_settings", "Control keys that are ignored.", len(settings.problems))


def _gauge(name: str, help: str, value: float | None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"streamnb_{name}", help, value)


def _gauges(name: str, help: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"streamnb_{name}", help, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _counts(name: str, help: str, label: str, values: Mapping[str, int]) -> CounterMetricFamily:
    family = CounterMetricFamily(f"streamnb_{name}", help, labels=[label])
    for key, value in dict(values).items():  # another thread may add one
        family.add_metric([key], value)
    return family
