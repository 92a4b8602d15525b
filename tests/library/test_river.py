"""Every model passes river's own checks and works inside real pipelines."""

import numpy as np
import pandas as pd
import pytest
from river import (
    checks,
    compose,
    datasets,
    drift,
    ensemble,
    evaluate,
    feature_extraction,
    imblearn,
    metrics,
    naive_bayes,
    preprocessing,
)

import streamnb
from streamnb import AutoTune, GaussianNB, MixedNB, MultinomialNB, Tokenizer
from tests.library.streams import KINDS, assert_alike, stream, taught

CHECKED = [*map(streamnb.create, KINDS), AutoTune(), AutoTune(GaussianNB()), Tokenizer()]
TEXT_MODELS = ["multinomial", "bernoulli", "complement"]
PHISHING = list(datasets.Phishing())
MESSAGES = [
    (" ".join(f"w{word[1:]}" for word in x) + f" topic {y}{i % 3}", y)
    for i, (x, y) in enumerate(stream("multinomial", 400, 1))
]


def accuracy(model, data=PHISHING, **options):
    return evaluate.progressive_val_score(data, model, metrics.Accuracy(), **options).get()


@pytest.mark.parametrize("model", CHECKED, ids=str)
def test_rivers_checks(model):
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("name", ["MultinomialNB", "ComplementNB", "CategoricalNB"])
def test_smoothing_unseen_features_gives_rivers_results(name):
    ours, theirs = getattr(streamnb, name)(0.5, unseen="smooth"), getattr(naive_bayes, name)(0.5)
    for i, (x, y) in enumerate(stream(ours.kind, 150, 2)):
        x = {feature: value for feature, value in x.items() if value != 0}
        if i > 10:
            assert ours.predict_proba_one(x) == pytest.approx(theirs.predict_proba_one(x))
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
    if name == "MultinomialNB":
        for word in ("w1", "unseen"):
            expected = theirs.p_feature_given_class(word, "a")
            assert ours.p_feature_given_class(word, "a") == pytest.approx(expected)


@pytest.mark.parametrize("kind", TEXT_MODELS)
@pytest.mark.parametrize("step", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_after_rivers_text_features(kind, step, tmp_path):
    pipeline = step(ngram_range=(1, 2)) | streamnb.create(kind, alpha=0.1)
    assert accuracy(pipeline, MESSAGES) > 0.9
    streamnb.save(pipeline[1], tmp_path / "model.snb")
    strongest = dict(streamnb.load(tmp_path / "model.snb").top_features("a"))
    assert ("topic", "a0") in strongest


@pytest.mark.parametrize("kind", ["gaussian", "kernel", "mixed", "bernoulli"])
def test_after_a_scaler(kind):
    assert accuracy(preprocessing.StandardScaler() | streamnb.create(kind)) > 0.82


def test_after_a_union():
    words = compose.Select("body") | Tokenizer(on="body")
    colours = compose.Select("colour") | preprocessing.OneHotEncoder()
    data = [({"body": text, "colour": "red", "size": 3}, y) for text, y in MESSAGES]
    assert accuracy((words + colours) | MultinomialNB(), data) > 0.9
    assert accuracy(compose.Select("body", "size") | MixedNB({"body": "text"}), data) > 0.9


WRAPPERS = {
    "over": lambda model: imblearn.RandomOverSampler(model, {False: 0.5, True: 0.5}, seed=1),
    "under": lambda model: imblearn.RandomUnderSampler(model, {False: 0.5, True: 0.5}, seed=1),
    "bagging": lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=1),
    "boosting": lambda model: ensemble.AdaBoostClassifier(model, n_models=3, seed=1),
    "voting": lambda model: ensemble.VotingClassifier([model, model.clone({"alpha": 0.1})]),
    "drift": lambda model: drift.DriftRetrainingClassifier(model, drift.binary.DDM()),
    "tuned": lambda model: ensemble.BaggingClassifier(AutoTune(model), n_models=2, seed=1),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", KINDS)
def test_inside_rivers_wrappers_with_delayed_labels(kind, wrapper):
    assert accuracy(WRAPPERS[wrapper](streamnb.create(kind)), delay=20) > 0.7


@pytest.mark.parametrize("kind", TEXT_MODELS)
def test_clone_and_mutate_through_a_pipeline(kind):
    pipeline = Tokenizer() | streamnb.create(kind)
    name = type(pipeline[1]).__name__
    settings = {name: {"alpha": 0.2, "min_count": 3, "prior": {"a": 0.5}}}
    from_the_start = pipeline.clone(settings)
    for each in (pipeline, from_the_start):
        accuracy(each, MESSAGES)
    assert pipeline.clone().predict_proba_one("w1") == {}
    pipeline.mutate(settings)
    assert "Log-odds" in pipeline.debug_one("w1 a0")
    expected = from_the_start.predict_proba_one("w1 w7 a0")
    assert pipeline.predict_proba_one("w1 w7 a0") == pytest.approx(expected)


@pytest.mark.parametrize("kind", [*TEXT_MODELS, "categorical", "gaussian"])
def test_probabilities_come_in_rivers_column_order(kind):
    ours = streamnb.create(kind)
    theirs = getattr(naive_bayes, type(ours).__name__)()
    rng = np.random.default_rng(0)
    for labels in ([3, 1], [2, 0, 1]):
        y = pd.Series(labels * 100)
        X = pd.DataFrame(rng.poisson(np.eye(4)[y] * 2 + 0.5), columns=list("abcd"))
        X = X.astype(pd.SparseDtype(int, 0))
        ours.learn_many(X, y)
        theirs.learn_many(X, y)
    found, expected = ours.predict_proba_many(X), theirs.predict_proba_many(X)
    assert list(map(str, found.columns)) == list(map(str, expected.columns))
    assert found.columns.tolist() == ours.classes_
    assert np.abs(found.to_numpy() - expected.to_numpy()).mean() < 0.01


@pytest.mark.parametrize("params", [{"prior": {"a": 0.7}}, {"half_life": 20, "min_count": 2}])
@pytest.mark.parametrize("kind", TEXT_MODELS)
def test_sorting_the_classes_changes_no_answer(kind, params):
    events = sorted(stream(kind, 90, 3), key=lambda event: event[1], reverse=True)
    model = streamnb.create(kind, **params)
    model.learn_many(*zip(*events, strict=True))
    assert model.classes_ == ["a", "b", "c"]
    assert_alike(model, taught(kind, events, **params), kind)


def test_labels_that_cannot_be_sorted_keep_their_order():
    model = MultinomialNB()
    model.learn_many(["x", "y", "z"], ["b", 1, "a"])
    assert model.classes_ == ["b", 1, "a"]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("multinomial", ["feature_counts", "class_totals", "n_terms"]),
        ("complement", ["feature_counts", "class_totals", "feature_totals"]),
        ("bernoulli", ["feature_counts"]),
        ("categorical", ["feature_counts"]),
        ("gaussian", ["gaussians"]),
    ],
)
def test_rivers_attributes(kind, names):
    events = [({f: v for f, v in x.items() if v != 0}, y) for x, y in stream(kind, 100, 5)]
    ours, theirs = taught(kind, events), getattr(naive_bayes, streamnb.KINDS[kind])()
    assert not getattr(ours.clone(), names[0])
    for x, y in events:
        theirs.learn_one(x, y)
    if kind != "gaussian":
        assert all(getattr(ours, name) == getattr(theirs, name) for name in names)
        return
    for label, gaussians in theirs.gaussians.items():
        for name, expected in gaussians.items():
            found = ours.gaussians[label][name]
            assert [found.n_samples, found.mu, found.sigma] == pytest.approx(
                [expected.n_samples, expected.mu, expected.sigma]
            )


def test_after_tfidf_smoothing_unseen_words_gives_rivers_predictions():
    ours = feature_extraction.TFIDF() | MultinomialNB(unseen="smooth")
    theirs = feature_extraction.TFIDF() | naive_bayes.MultinomialNB()
    for text, y in MESSAGES[:150]:
        assert ours.predict_proba_one(text) == pytest.approx(theirs.predict_proba_one(text))
        ours.learn_one(text, y)
        theirs.learn_one(text, y)
