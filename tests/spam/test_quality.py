"""Ranking, verdicts and calibration, each message scored and then learned."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from streamnb import SpamFilter, load, save
from tests.spam.measures import (
    LEAST_CAUGHT,
    MOST_ERROR,
    calibration_error,
    chances_of_spam,
    ranking_error,
)
from tests.spam.samples import corpus, stream, trained


@pytest.mark.parametrize("name", MOST_ERROR)
@pytest.mark.slow
def test_quality_on_a_public_corpus(name):
    messages, labels = corpus(name)
    probabilities, verdicts = SpamFilter().score_then_learn_verdicts(messages, labels)
    spam, flagged = np.array(labels) == "spam", np.array(verdicts) == "spam"
    assert ranking_error(chances_of_spam(probabilities), spam) <= MOST_ERROR[name]
    assert calibration_error(probabilities[:, 1], spam) <= 0.02
    assert flagged[~spam].mean() <= 0.005
    assert 100 * flagged[spam].mean() >= LEAST_CAUGHT[name]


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
    """One label in ten is wrong."""
    rng = np.random.default_rng(0)
    texts, labels = zip(*stream(size), strict=True)
    return list(texts), (np.array(labels) == "spam") ^ (rng.random(size) < 0.1)


def test_calibration_finds_the_likeliest_line_and_share_of_wrong_labels():
    rng, spam_filter, raw = np.random.default_rng(0), SpamFilter(), []
    texts, labels = zip(*stream(4096, noise=0.42), strict=True)
    spam = (np.array(labels) == "spam") ^ (rng.random(len(labels)) < 0.1)
    calibration = spam_filter._engine.likelihood.calibration
    for text, label in zip(texts, spam, strict=True):
        raw.append((spam_filter.score_one(text) - calibration.intercept) / calibration.slope)
        spam_filter.learn_one(text, label)

    def loss(slope, intercept, noise):
        chances = noise + (1 - 2 * noise) * expit(slope * np.array(raw) + intercept)
        return -np.log(np.where(spam, chances, 1 - chances)).mean()

    best = minimize(lambda line: loss(*line), [2, 0, 0.1], bounds=[(0, 9), (-2, 2), (1e-4, 0.4)])
    assert loss(calibration.slope, calibration.intercept, calibration.noise) < best.fun + 0.002
    assert calibration.intercept == pytest.approx(best.x[1], abs=0.05)
    assert calibration.noise > 0.05


def test_a_saved_filter_goes_on_calibrating_identically(tmp_path):
    texts, spam = noisy_stream(1000)
    spam_filter = trained(zip(texts[:500], spam, strict=False))
    save(spam_filter, tmp_path / "model")
    expected = spam_filter.score_then_learn(texts[500:], spam[500:])
    assert (load(tmp_path / "model").score_then_learn(texts[500:], spam[500:]) == expected).all()


@pytest.mark.parametrize("n_parts", [2, 8])
@pytest.mark.parametrize("name", ["sms", "enron1"])
def test_merged_filters_judge_nearly_as_one_that_learned_all(name, n_parts):
    messages, labels = corpus(name)
    pairs, spam = (
        list(zip(messages[:3500], labels, strict=False)),
        np.array(labels[3500:]) == "spam",
    )
    merged = SpamFilter()
    for part in range(n_parts):
        merged.merge(trained(pairs[part::n_parts]))
    ours, whole = (
        np.array(model.score_many_verdicts(messages[3500:])[1])
        for model in (merged, trained(pairs))
    )
    assert np.mean(ours == whole) > 0.9
    assert np.mean(ours[~spam] == "spam") <= 0.005
    assert np.mean(ours[spam] == "spam") >= np.mean(whole[spam] == "spam") - 0.05


def test_unlearning_wrong_labels_undoes_their_calibration():
    texts, labels = zip(*stream(2000), strict=True)
    spam_filter = trained(zip(texts, labels, strict=True))
    calibration = spam_filter._engine.likelihood.calibration
    slope, noise = calibration.slope, calibration.noise
    wrong = [(text, label == "ham") for text, label in stream(200, seed=1)]
    spam_filter.learn_many(*zip(*wrong, strict=True))
    assert calibration.noise > 10 * noise
    for text, label in reversed(wrong):
        spam_filter.unlearn_one(text, label)
    assert calibration.slope == pytest.approx(slope, rel=0.05)
    assert calibration.noise < 2 * noise
