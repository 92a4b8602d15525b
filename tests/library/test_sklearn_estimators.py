"""`streamnb.sklearn` passes scikit-learn's checks, works in its tools and gives its scores."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import datasets, naive_bayes
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_checks

import streamnb
from streamnb import sklearn as ours
from tests.library.streams import MIXED_KINDS, stream

COUNT_MODELS = ["MultinomialNB", "BernoulliNB", "ComplementNB"]
EVENTS = stream("multinomial", 300, 4)
# A word of its own leaves each fold with columns that it has never seen.
TEXTS = [" ".join([*x, f"only{i}", y * 2 if i % 2 else ""]) for i, (x, y) in enumerate(EVENTS)]
LABELS = np.array([y for _, y in EVENTS])
IRIS, SPECIES = datasets.load_iris(return_X_y=True, as_frame=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")  # on the array API
@pytest.mark.parametrize("name", streamnb.KINDS.values())
def test_scikit_learns_checks(name):
    estimator_checks.check_estimator(getattr(ours, name)())
    estimator_checks.check_dataframe_column_names_consistency(name, getattr(ours, name)())


@pytest.mark.parametrize("name", streamnb.KINDS.values())
def test_the_parameters_are_the_models(name):
    params = getattr(ours, name)().get_params()
    if "transformation" in params:
        params["transform"] = params.pop("transformation")
    parameters = inspect.signature(getattr(streamnb, name)).parameters
    assert params == {name: parameter.default for name, parameter in parameters.items()}


def searched(estimator, X, parameter="alpha", **options):
    grid = {parameter: [0.01, 1, 5]}
    scoring = ["accuracy", "neg_log_loss"]
    search = GridSearchCV(estimator, grid, scoring=scoring, refit="accuracy", cv=3, **options)
    results = search.fit(X, LABELS).cv_results_
    return np.array([results[f"mean_test_{name}"] for name in scoring])


MATRICES = {
    "counts": lambda: CountVectorizer().fit_transform(TEXTS),
    "dense": lambda: CountVectorizer().fit_transform(TEXTS).toarray(),
    "tf-idf frame": lambda: pd.DataFrame(
        TfidfVectorizer(max_features=80).fit_transform(TEXTS).toarray()
    ).add_prefix("c"),
    "hashed": lambda: HashingVectorizer(n_features=4096, alternate_sign=False).transform(TEXTS),
}


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("name", COUNT_MODELS)
def test_a_grid_search_gives_scikit_learns_scores(name, matrix):
    X = MATRICES[matrix]()
    expected = searched(getattr(naive_bayes, name)(), X)
    assert searched(getattr(ours, name)(), X) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", COUNT_MODELS)
def test_raw_text_scores_as_count_vectorizer_would(name):
    steps = [("words", CountVectorizer()), ("model", getattr(naive_bayes, name)())]
    expected = searched(Pipeline(steps), TEXTS, "model__alpha")
    for form in (list, np.array, pd.Series):
        assert searched(getattr(ours, name)(), form(TEXTS)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_a_pipeline_is_searched_in_two_processes():
    found, expected = (
        Pipeline([("words", TfidfVectorizer()), ("model", module.MultinomialNB())])
        for module in (ours, naive_bayes)
    )
    expected = searched(expected, TEXTS, "model__alpha")
    assert searched(found, TEXTS, "model__alpha", n_jobs=2) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", COUNT_MODELS)
def test_partial_fit_with_weights_equals_scikit_learns_after_pickling(name):
    X, weights = MATRICES["hashed"](), 1 + np.arange(300) % 3
    estimator, reference = getattr(ours, name)(0.3), getattr(naive_bayes, name)(alpha=0.3)
    for part in (slice(0, 200), slice(200, 201), slice(201, 300)):
        for each in (estimator, reference):
            each.partial_fit(X[part], LABELS[part], list("abc"), weights[part])
        estimator = pickle.loads(pickle.dumps(estimator))
        assert estimator.predict_proba(X[:3]) == pytest.approx(reference.predict_proba(X[:3]))
        assert estimator.predict_log_proba(X) == pytest.approx(reference.predict_log_proba(X))


def mixed_frame():
    events = stream("mixed", 300, 1)
    return pd.DataFrame([x for x, _ in events]), [y for _, y in events]


CALIBRATED = {
    **{name: lambda name=name: (getattr(ours, name)(), TEXTS, LABELS) for name in COUNT_MODELS},
    "spam": lambda: (ours.SpamFilter(), TEXTS, LABELS != "a"),
    "sparse": lambda: (make_pipeline(TfidfVectorizer(), ours.MultinomialNB(0.1)), TEXTS, LABELS),
    "categorical": lambda: (ours.CategoricalNB(), IRIS.round().astype(str), SPECIES),
    "gaussian": lambda: (ours.GaussianNB(transformation="log"), IRIS, SPECIES),
    "kernel": lambda: (ours.KernelNB(), sparse.csr_array(IRIS), SPECIES),
    "mixed": lambda: (ours.MixedNB(MIXED_KINDS), *mixed_frame()),
}


@pytest.mark.parametrize("case", CALIBRATED)
def test_every_estimator_is_calibrated(case):
    estimator, X, y = CALIBRATED[case]()
    commonest = np.unique(y, return_counts=True)[1].max() / len(y)
    scores = cross_val_score(CalibratedClassifierCV(estimator, cv=3), X, y, cv=2)
    assert scores.mean() > commonest + 0.1


def test_set_params_changes_a_fitted_estimator_as_if_from_the_start():
    X, settings = MATRICES["counts"](), {"alpha": 0.2, "min_count": 2, "prior": {"a": 0.1}}
    estimator = ours.MultinomialNB().fit(X, LABELS)
    before = estimator.predict_proba(X)
    expected = streamnb.MultinomialNB(**settings)
    expected.learn_many(X, LABELS)
    assert estimator.set_params(**settings).predict_proba(X) == pytest.approx(
        expected.score_many(X)
    )
    estimator.set_params(alpha=1, min_count=0, prior="learned")
    assert estimator.predict_proba(X) == pytest.approx(before)


def test_classes_may_come_later_and_stay_sorted():
    estimator = ours.MultinomialNB().partial_fit(["win cash"], ["spam"], classes=["spam", "work"])
    assert estimator.predict_proba(["cash"]).tolist() == [[1, 0]]
    estimator.partial_fit(["family lunch"], ["home and family"])
    assert estimator.classes_.tolist() == ["home and family", "spam", "work"]
    assert estimator.predict(["lunch", "cash"]).tolist() == ["home and family", "spam"]
    with pytest.raises(ValueError, match="all numbers or all strings"):
        estimator.partial_fit(["x"], [1])
    assert estimator.model_.n_learned == 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_place_when_only_one_side_has_names(frame):
    named, plain = frame(IRIS.to_dict("list")), IRIS.to_numpy()
    expected = ours.GaussianNB().fit(plain, SPECIES).predict_proba(plain)
    for fitted_on, asked in [(named, plain), (plain, named)]:
        estimator = ours.GaussianNB().fit(fitted_on, SPECIES)
        with pytest.warns(UserWarning, match="feature names"):
            assert estimator.predict_proba(asked) == pytest.approx(expected)


def test_texts_and_matrices_do_not_mix():
    X = MATRICES["counts"]()
    for fitted_on, asked, cause in [
        (X, TEXTS, "2D"),
        (TEXTS, X, "texts"),
        (TEXTS, "w1", "one str"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ours.MultinomialNB().fit(fitted_on, LABELS).predict(asked)


@pytest.mark.parametrize(
    ("ham", "spam"), [("ham", "spam"), (-1, 1), ("good", "junk"), ("x", "Spam")]
)
def test_the_spam_filter_gives_its_labels_back(ham, spam):
    texts, labels = ["WIN a cash prize", b"Subject: Lunch\n\nAt noon?"] * 15, [spam, ham] * 15
    estimator = clone(ours.SpamFilter()).fit(texts, labels)
    assert estimator.predict(texts[:2]).tolist() == [spam, ham]
    assert estimator.model_.predict_one(texts[0]) == "spam"


def test_the_spam_filter_never_swaps_what_its_labels_mean():
    estimator = ours.SpamFilter().partial_fit(["win"], ["junk"])
    with pytest.raises(ValueError, match="both classes"):
        estimator.partial_fit(["lunch"], ["good"])


@pytest.mark.slow
def test_scikit_learn_is_optional():
    program = """
import sys, streamnb
streamnb.MultinomialNB().learn_one("win", "spam")
assert "sklearn" not in sys.modules
sys.modules["sklearn"] = None
import streamnb.sklearn
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("streamnb.sklearn needs scikit-learn: pip install scikit-learn\n")
