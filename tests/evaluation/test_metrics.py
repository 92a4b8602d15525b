import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from streamnb.consumers.evaluation.metrics import Metrics
from streamnb.consumers.evaluation.tally import LabelTally
from streamnb.consumers.files import shuffling
from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.records.message import Message


def predictions(seed, classes, count=3000):
    chance = np.random.default_rng(seed)
    truth = chance.integers(classes, size=count)
    scores = np.exp(2 * chance.normal(size=(count, classes)) + 2 * np.eye(classes)[truth])
    return truth, scores / scores.sum(axis=1, keepdims=True)


def measure(truth, probabilities, size=700):
    metrics = Metrics()
    for at in range(0, len(truth), size):
        part = slice(at, at + size)
        metrics.update(truth[part].tolist(), probabilities[part], range(probabilities.shape[1]))
    return metrics


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(100, 3000))
def test_figures_equal_scikit_learns(seed, classes, size):
    truth, probabilities = predictions(seed, classes)
    metrics, best = measure(truth, probabilities, size), probabilities.argmax(axis=1)
    order = metrics.classes
    assert metrics.accuracy == pytest.approx(reference.accuracy_score(truth, best))
    assert metrics.log_loss == pytest.approx(reference.log_loss(truth, probabilities))
    area = reference.roc_auc_score(np.eye(classes)[truth], probabilities)
    assert metrics.roc_auc == pytest.approx(area, abs=2e-5)
    assert (metrics.confusion == reference.confusion_matrix(truth, best, labels=order)).all()
    expected = reference.precision_recall_fscore_support(truth, best, labels=order)
    found = [(c.precision, c.recall, c.f1, c.events) for c in metrics.by_class().values()]
    assert pytest.approx(np.array(expected)) == np.array(found).T


def test_curves():
    truth, probabilities = predictions(1, 2)
    metrics = measure(truth, probabilities)
    assert reference.auc(*metrics.roc_curve(1)) == pytest.approx(metrics.roc_auc)
    true, said = calibration_curve(truth, probabilities[:, 1], n_bins=10)
    assert np.array(metrics.calibration([1])[:2]) == pytest.approx(np.array([said, true]), abs=0.01)
    events, hits = metrics.learning_curve()
    assert events[-1] == 3000
    assert (hits == (probabilities.argmax(axis=1) == truth).cumsum()[events.astype(int) - 1]).all()


def test_probabilities_that_round_to_one_are_still_ranked():
    assert measure(np.array([0, 1]), np.array([[1e-30, 1], [1e-200, 1]])).roc_auc == 1


def test_a_late_class_had_no_chance_before_and_the_first_event_no_prediction():
    metrics = Metrics()
    metrics.update(["a", "a", "a"], np.array([[0.0], [1], [1]]), ["a"])
    metrics.update(["b", "b"], np.array([[1, 0], [0.2, 0.8]]), ["a", "b"])
    assert (metrics.tally.events, metrics.scored, metrics.accuracy) == (5, 4, 0.75)
    assert metrics.roc_auc == reference.roc_auc_score([0, 0, 1, 1], [0, 0, 0, 0.8])


@pytest.mark.parametrize(
    ("labels", "is_sorted"),
    [
        ("a" * 10 + "b" * 10, True),
        ("a" * 990 + "b" * 10, True),
        ("a" * 50 + "b" * 50 + "c" * 50, True),
        ("aab" * 50, False),
        (("a" * 99 + "b") * 10, False),
        ("a" * 50, False),
    ],
)
def test_sorted_labels_are_noticed(labels, is_sorted):
    tally = LabelTally()
    for at in range(0, len(labels), 7):
        tally.add(labels[at : at + 7])
    assert tally.is_sorted is is_sorted


@pytest.mark.parametrize("bucket_bytes", [2000, 1 << 23])
def test_shuffling_keeps_every_row_and_mixes_them_all(monkeypatch, bucket_bytes):
    monkeypatch.setattr(shuffling, "_BUCKET_BYTES", bucket_bytes)
    batch = RowBatch.of((Message(id=n), "file", n) for n in range(5000))

    def order(seed):
        rows = [row for each in shuffling.shuffled([batch], seed) for row in each.rows()]
        assert all(message.id == line for message, _, line in rows)
        return [line for _, _, line in rows]

    assert sorted(order(1)) == list(range(5000))
    assert abs(np.corrcoef(order(1), range(5000))[0, 1]) < 0.05
    assert order(1) == order(1) != order(2)


def test_an_update_with_many_classes_takes_little_memory():
    metrics, classes, rng = Metrics(), list(range(1000)), np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(1000), 4000)
    metrics.update(classes, probabilities[:1000], classes)
    tracemalloc.start()
    metrics.update(probabilities.argmax(axis=1).tolist(), probabilities, classes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * probabilities.nbytes
    assert metrics.scored == metrics.confusion.sum() == 5000
    assert metrics.accuracy == pytest.approx(0.8, abs=0.01)
