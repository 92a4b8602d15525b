"""What a worker tells those who watch it: Prometheus metrics, and whether it is alive and ready."""

import collections
import time
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.consumers.records.message import Reason
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import AUTO

# Far longer than any one step of a worker, a wait for an unreachable broker included.
MAX_SILENCE = 120.0
# A consuming worker confirms it several times a second. One that waits for a failover does not.
MAX_UNCONFIRMED = 10.0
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
        self.registry = registry = CollectorRegistry()
        self._heard = time.monotonic()

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"streamnb_{name}", help, labels, registry=registry)

        self._errors = counter("errors", "Messages that could not be used.", "reason")
        self._replayed = counter("replayed_labels", "Labels predicted after they were learned.")
        self._ignored = counter("ignored_labels", "Labels on the events topic, not learned.")
        self._expired = counter("expired_events", "Removed by Kafka while unanswered.", "topic")
        self._latency = Histogram(
            "streamnb_latency_seconds",
            "From the timestamp of a batch's first message until its predictions are sent.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        for reason in Reason:
            self._errors.labels(reason.value)  # so that the first error shows as an increase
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
        self.predictions[topic] += len(results.accepted)
        for _, refusal in results.refusals:
            self._errors.labels(refusal.reason.value).inc()
        if results.replayed:
            self._replayed.inc(results.n_replayed)
        if results.ignored_labels:
            self._ignored.inc(results.ignored_labels)
        for verdict in set(results.verdicts):
            self.verdicts[verdict] += results.verdicts.count(verdict)

    def expired(self, topic: str, count: int) -> None:
        self._expired.labels(topic).inc(count)

    def sent(self, timestamp: float) -> None:
        """A batch has been answered, whose first message was produced at `timestamp` seconds."""
        self._latency.observe(max(0.0, time.time() - timestamp))

    def collect(self) -> Iterator[Metric]:
        yield _counts("predictions", "Predictions, by input topic.", "topic", self.predictions)
        yield _counts("verdicts", "The spam filter's verdicts.", "verdict", self.verdicts)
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


def _model_gauges(served: ServedModel) -> Iterator[GaugeMetricFamily]:
    model, metrics, settings = served.model, served.metrics, served.settings
    yield _gauge("learned_events", "Events that the model has learned.", model.n_learned)
    yield _gauge("features", "The size of the vocabulary.", model.n_features)
    yield _gauge("classes", "Classes that the model knows.", len(model.classes_))
    yield _gauge("accuracy", "Accuracy over the latest labels.", metrics.accuracy)
    yield _gauge("log_loss", "Log loss over the latest labels.", metrics.log_loss)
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
