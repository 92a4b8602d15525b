"""Ranking, verdicts and calibration, each message scored and then learned."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from streamnb import SpamFilter, load, save
from tests.spam.measures import MOST_ERROR, calibration_error, ranking_error
from tests.spam.samples import corpus, stream, trained


@pytest.mark.parametrize("name", MOST_ERROR)
def test_quality_on_a_public_corpus(name):
    messages, labels = corpus(name)
    probabilities, verdicts = SpamFilter().score_then_learn_verdicts(messages, labels)
    spam, flagged = np.array(labels) == "spam", np.array(verdicts) == "spam"
    assert ranking_error(probabilities[:, 1], spam) <= MOST_ERROR[name]
    assert calibration_error(probabilities[:, 1], spam) <= 0.02
    assert flagged[~spam].mean() <= 0.005
    assert flagged[spam].mean() >= (0.75 if name == "youtube" else 0.85)


@pytest.mark.parametrize("first", ["ham", "spam"])
def test_learning_one_class_after_the_other_does_not_bias_the_verdicts(first):
    messages, labels = corpus("enron1")
    pairs = sorted(zip(messages[::2], labels[::2], strict=True), key=lambda pair: pair[1] != first)
    spam = np.array(labels[1::2]) == "spam"
    flagged = np.array(trained(pairs).score_many_verdicts(messages[1::2])[1]) == "spam"
    assert flagged[~spam].mean() <= 0.005
    assert flagged[spam].mean() >= 0.7


def test_reporting_only_mistakes_still_gives_a_useful_filter():
    spam_filter, right = SpamFilter(), []
    for name in ("sms", "youtube", "enron1"):
        for message, label in zip(*corpus(name), strict=True):
            right.append(spam_filter.predict_one(message) == label)
            if not right[-1]:
                spam_filter.learn_one(message, label)
    assert spam_filter.n_learned > 400
    assert np.mean(right[-2000:]) > 0.93


def noisy_stream(size):
    """One label in ten is wrong, so the usual line is far too sure."""
    rng = np.random.default_rng(0)
    texts, labels = zip(*stream(size), strict=True)
    return list(texts), (np.array(labels) == "spam") ^ (rng.random(size) < 0.1)


def test_calibration_agrees_with_logistic_regression():
    texts, spam = noisy_stream(4000)
    spam_filter, raw = SpamFilter(), []
    calibration = spam_filter._engine.likelihood.calibration
    for text, label in zip(texts, spam, strict=True):
        raw.append((spam_filter.score_one(text) - calibration.intercept) / calibration.slope)
        spam_filter.learn_one(text, label)
    fitted = LogisticRegression(C=1e6).fit(np.array(raw)[:, None], spam)
    assert calibration.slope == pytest.approx(fitted.coef_[0, 0], abs=0.1)
    assert calibration.intercept == pytest.approx(fitted.intercept_[0], abs=0.05)
    assert calibration.slope < 3


def test_a_saved_filter_goes_on_calibrating_identically(tmp_path):
    texts, spam = noisy_stream(1000)
    spam_filter = trained(zip(texts[:500], spam, strict=False))
    save(spam_filter, tmp_path / "model")
    expected = spam_filter.score_then_learn(texts[500:], spam[500:])
    assert (load(tmp_path / "model").score_then_learn(texts[500:], spam[500:]) == expected).all()


def test_merged_filters_rank_as_one_and_calibrate_closely():
    messages, labels = corpus("sms")
    pairs = list(zip(messages[:5000], labels, strict=False))
    whole, merged = trained(pairs), trained(pairs[:2500])
    merged.merge(trained(pairs[2500:]))
    scores = [[model.score_one(text) for text in messages[5000:]] for model in (whole, merged)]
    assert np.corrcoef(scores)[0, 1] == pytest.approx(1, abs=1e-12)
    gaps = whole.score_many(messages[5000:]) - merged.score_many(messages[5000:])
    assert np.abs(gaps).max() < 0.1


def test_unlearning_wrong_labels_undoes_their_calibration():
    texts, labels = zip(*stream(2000), strict=True)
    spam_filter = trained(zip(texts, labels, strict=True))
    calibration = spam_filter._engine.likelihood.calibration
    slope = calibration.slope
    wrong = [(text, label == "ham") for text, label in stream(200, seed=1)]
    spam_filter.learn_many(*zip(*wrong, strict=True))
    assert calibration.slope < 0.7 * slope
    for text, label in reversed(wrong):
        spam_filter.unlearn_one(text, label)
    assert calibration.slope == pytest.approx(slope, rel=0.05)
