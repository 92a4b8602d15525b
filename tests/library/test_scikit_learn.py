"""Equal to scikit-learn to 1e-9 wherever the definitions agree."""

import numpy as np
import pytest
from sklearn import naive_bayes
from sklearn.feature_extraction import DictVectorizer

import streamnb
from tests.corpora import corpus_texts

COUNT_MODELS = ["MultinomialNB", "BernoulliNB", "ComplementNB"]


def dicts(matrix):
    return [dict(enumerate(row)) for row in matrix.tolist()]


def assert_equal(model, xs, reference, matrix):
    order = [model.classes_.index(label) for label in reference.classes_]
    assert np.abs(model.score_many(xs)[:, order] - reference.predict_proba(matrix)).max() < 1e-9
    joint = [[model.joint_log_likelihood(x)[y] for y in reference.classes_] for x in xs]
    assert np.array(joint) == pytest.approx(reference.predict_joint_log_proba(matrix), 1e-9)


@pytest.mark.parametrize(("alpha", "min_count"), [(1, 0), (0.01, 0), (25, 0), (0.5, 6), (1e-3, 40)])
@pytest.mark.parametrize("name", COUNT_MODELS)
def test_count_models(name, alpha, min_count):
    rng = np.random.default_rng(1)
    labels, weights = rng.integers(0, 4, 600), rng.choice([0.25, 1, 3], 600)
    rates = rng.gamma(1, 1, (4, 300)) * 4 / np.arange(1, 301)
    matrix = rng.poisson(rates[labels]) * rng.choice([1, 1, 0.37], (600, 300))
    model = getattr(streamnb, name)(alpha, min_count=min_count)
    model.learn_many(dicts(matrix), labels, weights)
    common = matrix[:, weights @ (matrix > 0) >= max(min_count, 1e-9)]
    reference = getattr(naive_bayes, name)(alpha=alpha).fit(common, labels, weights)
    assert_equal(model, dicts(matrix[:100]), reference, common[:100])


@pytest.mark.parametrize("corpus", ["sms", "enron1"])
@pytest.mark.parametrize("min_count", [0, 3])
@pytest.mark.parametrize("name", COUNT_MODELS)
@pytest.mark.slow
def test_count_models_on_real_text(name, min_count, corpus):
    texts, labels = corpus_texts(corpus)
    matrix = DictVectorizer().fit_transform(map(streamnb.Tokenizer().transform_one, texts))
    matrix = matrix[:, np.ravel((matrix > 0).sum(axis=0)) >= min_count]
    matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    model = getattr(streamnb, name)(0.1, min_count=min_count)
    model.score_then_learn(texts, labels)
    reference = getattr(naive_bayes, name)(alpha=0.1).fit(matrix, labels)
    assert_equal(model, texts[:500], reference, matrix[:500])


@pytest.mark.parametrize("alpha", [1e-3, 1, 9])
def test_categorical(alpha):
    rng = np.random.default_rng(2)
    labels, weights = rng.integers(0, 3, 500), rng.random(500)
    matrix = (rng.integers(0, 4, (500, 6)) + labels[:, None] * [0, 1, 2, 0, 1, 2]) % 7
    model = streamnb.CategoricalNB(alpha)
    model.learn_many(dicts(matrix), labels, weights)
    reference = naive_bayes.CategoricalNB(alpha=alpha).fit(matrix, labels, weights)
    assert_equal(model, dicts(matrix), reference, matrix)


@pytest.mark.parametrize("n_classes", [2, 7, 50])
def test_gaussian(n_classes):
    rng = np.random.default_rng(3)
    labels, weights = rng.integers(0, n_classes, 2000), rng.random(2000) + 0.1
    matrix = rng.normal(labels[:, None] / 3, [1, 1e-3, 1e4, 5], (2000, 4)) + np.array(
        [0, 0, 0, 1e3]
    )
    model = streamnb.GaussianNB(alpha=0)
    model.learn_many(dicts(matrix), labels, weights)
    reference = naive_bayes.GaussianNB(var_smoothing=0).fit(matrix, labels, weights)
    assert_equal(model, dicts(matrix[:200]), reference, matrix[:200])


@pytest.mark.parametrize("n_classes", [1, 2, 5, 8, 9, 30, 101])
def test_alpha_steadies_each_variance_towards_the_lower_median(n_classes):
    rng = np.random.default_rng(n_classes)
    samples = [rng.normal(0, rng.choice([0, 1, 2, 3]), 6).round(1) for _ in range(n_classes - 1)]
    samples += [np.arange(6.0)] * min(n_classes, 3)
    model = streamnb.GaussianNB(alpha=2)
    for label, sample in enumerate(samples):
        model.learn_many(sample[:, None], [label] * 6)
    varied = sorted(sample.var() for sample in samples if sample.var())
    for label, sample in enumerate(samples):
        variance = (6 * sample.var() + 2 * varied[(len(varied) - 1) // 2]) / 8
        peak = model.p_feature_given_class(0, sample.mean(), label)
        assert peak == pytest.approx((2 * np.pi * variance) ** -0.5)
