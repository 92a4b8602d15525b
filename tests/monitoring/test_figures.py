"""Precision, recall, rates, unseen features and warnings, against independent answers."""

import random
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import precision_recall_fscore_support

from streamnb.consumers.monitoring.monitor import MAX_CLASSES, Monitor
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.metrics import WINDOW, RollingMetrics
from tests.serving.helpers import processor, restarted


def exported(monitor, name):
    samples = [sample for family in monitor.registry.collect() for sample in family.samples]
    return {"".join(s.labels.values()): s.value for s in samples if s.name == f"streamnb_{name}"}


def watching(serving):
    monitor = Monitor()
    monitor.served = serving.served
    return monitor


def test_figures_by_class_are_those_of_scikit_learn_on_the_last_labels():
    rng = random.Random(0)
    labels = rng.choices([1, 2, 3], [8, 3, 1], k=1500)
    batch = [Message(f"w{3 * y + rng.randrange(4)}", y) for y in labels]
    serving, predicted = processor(settings={"threshold.3": 0.15}), []
    monitor = watching(serving)
    for start, stop in (0, 1), (1, 2), (2, 1200), (1200, 1500):
        results = serving.predict_then_learn(batch[start:stop])
        monitor.answered("labels", results)
        predicted += results.predictions
    precision, recall, _, support = precision_recall_fscore_support(
        labels[-WINDOW:], predicted[-WINDOW:]
    )
    assert exported(monitor, "precision") == dict(zip("123", precision, strict=True))
    assert exported(monitor, "recall") == dict(zip("123", recall, strict=True))
    assert exported(monitor, "predicted_total") == Counter(map(str, predicted[1:]))
    expected = dict(zip("123", zip(support, precision, recall, strict=True), strict=True))
    assert restarted(serving.served).metrics.by_class() == expected


def test_metrics_that_were_stored_without_classes_go_on():
    serving = processor()
    serving.served.metrics = RollingMetrics({"scored": 1, "correct": 0, "hits": [0], "losses": [2]})
    serving.predict_then_learn([Message("a", "x")] * 2)
    assert serving.served.metrics.accuracy == 0.5
    assert serving.served.metrics.by_class() == {"x": (1, 1, 1)}


def test_many_classes_make_a_bounded_number_of_series():
    serving = processor()
    monitor, batch = watching(serving), [Message(f"w{i}", f"c{i}") for i in range(MAX_CLASSES + 7)]
    serving.predict_then_learn(batch)
    monitor.answered("events", serving.predict(batch))
    counts = exported(monitor, "predicted_total")
    assert (len(counts), counts["(other)"]) == (MAX_CLASSES + 1, 7)
    assert len(exported(monitor, "recall")) <= MAX_CLASSES


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize(
    "kind, known, new, share",
    [
        ("multinomial", Message("a1 b1", "x"), Message("a1 c1 d1 e1"), 3 / 4),
        (
            "mixed",
            Message("a1", "x", features={"n": 1.0, "city": "Pune"}),
            Message("a1 b1", features={"n": 2.0, "city": "Oslo", "m": 1.0}),
            3 / 5,
        ),
    ],
)
def test_the_share_of_unseen_features(kind, known, new, share, copies):
    serving = processor(kind)
    serving.predict_then_learn([known])
    assert not exported(watching(serving), "unseen_share")
    serving.predict([new] * copies)
    assert exported(watching(serving), "unseen_share") == {"": share}
    assert serving.unseen_share([new, Message()]) == share


@pytest.mark.parametrize("kind", ["multinomial", "spam"])
def test_one_class_is_warned_of(kind):
    serving = processor(kind)
    for label, is_alone in ("ham", True), ("spam", False):
        serving.predict_then_learn([Message("a", label)] * 3)
        assert exported(watching(serving), "one_class") == {"": is_alone}
        assert ["only one class" in each for each in serving.served.warnings] == [True] * is_alone


def test_evaluate_warns_of_one_class(cli):
    Path("one.csv").write_text("text,label\n" + "hello there,ok\n" * 5)
    assert "only one class" in cli("evaluate one.csv --model multinomial").out
    assert "only one class" not in cli("evaluate texts.csv").out


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_repeated_report_does_not_raise_the_accuracy(size):
    first = [Message("lunch", "ham", "a"), Message("win", "spam", "b"), Message("hi", "ham", "c")]
    batch = [*first[:2], *[first[1]] * 5, first[2], first[0]]
    serving, once = processor("spam"), processor("spam")
    once.predict_then_learn(first)
    for start in range(0, len(batch), size):
        serving.predict_then_learn(batch[start : start + size])
    assert serving.served.metrics.state() == once.served.metrics.state()


def test_refusing_every_input_is_warned_of_until_one_is_taken():
    serving = processor()
    monitor, good, bad = watching(serving), Message("a"), Message()

    def warnings(*batch):
        monitor.answered("events", serving.predict(batch))
        return monitor.traffic().warnings

    assert "Every input from events is being refused: 1 in a row" in warnings(bad)[0]
    assert not warnings(*[bad] * 20, good, *[bad] * 9)
    assert "10 in a row, the last as no_text" in warnings(bad)[0]
    assert exported(monitor, "refused_in_a_row") == {"events": 10}
    assert not warnings(good)
    assert monitor.traffic().refusals == {"no_text": 31}
