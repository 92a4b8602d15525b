"""What people bring from scikit-learn and pandas: sparse matrices, tokens, series and intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

import streamnb
from streamnb import AutoTune, BernoulliNB, CategoricalNB, MixedNB, MultinomialNB, SpamFilter
from tests.library.streams import KINDS, build, taught

WORD_KINDS = ("multinomial", "bernoulli", "complement")
TEXTS, LABELS = ["win cash now now", "team lunch now", "cash prize"], ["spam", "ham", "spam"]


def counts(size=60, width=12, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(0.5, (size, width)), rng.integers(0, n_classes, size)


def as_dicts(matrix):
    return [dict(enumerate(row)) for row in matrix.tolist()]


def assert_scores_as(model, X, looped, xs):
    expected = [[looped.predict_proba_one(x)[y] for y in model.classes_] for x in xs]
    assert model.predict_proba_many(X) == pytest.approx(np.array(expected), abs=1e-9)


def in_parts(matrix):
    """Each count as that many entries of 1, in no order."""
    columns = [np.repeat(np.arange(len(row)), row)[::-1] for row in matrix]
    starts = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array((np.ones(starts[-1]), np.concatenate(columns), starts), matrix.shape)


FORMS = {
    "csr": sparse.csr_matrix,
    "csc of floats": lambda matrix: sparse.csc_array(matrix.astype(np.float32)),
    "coo of bytes": lambda matrix: sparse.coo_array(matrix.astype(np.uint8)),
    "in parts": in_parts,
}


def test_the_output_of_count_vectorizer_is_learned():
    X, model = CountVectorizer().fit_transform(TEXTS), MultinomialNB()
    model.learn_many(X, LABELS)
    expected = naive_bayes.MultinomialNB().fit(X, LABELS)
    assert model.predict_proba_many(X) == pytest.approx(expected.predict_proba(X))
    assert model.predict_many(X).tolist() == LABELS


@pytest.mark.parametrize("params", [{}, {"min_count": 25}, {"half_life": 30}, {"max_features": 10}])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_sparse_matrix_equals_the_loop_over_its_rows(kind, form, params):
    matrix, ys = counts(n_classes=2 + len(form) % 2)
    xs, weights = as_dicts(matrix), 1 + ys / 2
    model, looped = build(kind, **params), build(kind, **params)
    for part in (slice(0, 1), slice(1, 60)):
        model.learn_many(FORMS[form](matrix[part]), ys[part], weights[part])
    for x, y, w in zip(xs, ys.tolist(), weights, strict=True):
        looped.learn_one(x, y, w)
    assert (model.n_learned, model.n_features) == (60, looped.n_features)
    assert_scores_as(model, FORMS[form](matrix), looped, xs)


@pytest.mark.parametrize("model", [BernoulliNB(true_threshold=-1), SpamFilter(), AutoTune()])
def test_sparse_and_dense_matrices_agree_in_order(model):
    (matrix, ys), dense = counts(n_classes=2), model.clone()
    expected = dense.score_then_learn(matrix, ys)
    assert model.score_then_learn(sparse.csr_array(matrix), ys) == pytest.approx(expected)
    model.learn_many(sparse.csr_array(matrix), ys)
    dense.learn_many(matrix, ys)
    assert model.score_many(sparse.csr_array(matrix)) == pytest.approx(dense.score_many(matrix))


@pytest.mark.parametrize("params", [{}, {"unseen": "smooth"}])
def test_sparse_scores_follow_every_change_of_the_model(params):
    matrix, ys = counts(width=600)
    matrix[:30, 400:] = 0
    X, xs = sparse.csr_array(matrix), as_dicts(matrix)
    model, looped = MultinomialNB(**params), MultinomialNB(**params)
    for change in [
        lambda model: model.learn_many(xs[:30], ys[:30]),
        lambda model: None,
        lambda model: model.mutate({"alpha": 0.1}),
        lambda model: model.learn_one(xs[40], 7),
        lambda model: model.unlearn_one(xs[0], ys[0]),
        lambda model: model.unlearn_one(xs[40], 7),  # which moves the features that are left
        lambda model: model.learn_many(xs[30:] if model is looped else X[30:], ys[30:]),
        lambda model: model.learn_many(xs[:1] if model is looped else X[:1], ys[:1]),
    ]:
        change(model)
        change(looped)
        assert_scores_as(model, X[:5], looped, xs[:5])
        assert_scores_as(model, X, looped, xs)


def test_a_matrix_may_be_very_wide_and_its_counts_very_large():
    for large in (2**20, 2**40):
        X = sparse.csr_array(([2**35, 1], [large, 5], [0, 1, 2]), (2, 2 * large))
        model = MultinomialNB()
        model.learn_many(X, ["a", "b"])
        assert model.predict_many(X).tolist() == ["a", "b"]
        assert model.feature_counts == {large: {"a": 2**35}, 5: {"b": 1}}


@pytest.mark.parametrize(
    ("value", "column", "labels", "cause"),
    [
        (-1, 2, "ab", "feature 2 is negative"),
        (np.inf, 2, "ab", "feature 2 is infinite"),
        (1, 3, "ab", "malformed"),
        (1, -1, "ab", "malformed"),
        (1, 2, ["a", None], "label is missing"),
        (1, 2, "abc", "2 events but 3 labels"),
    ],
)
def test_one_bad_cell_refuses_a_sparse_matrix(value, column, labels, cause):
    model = taught("multinomial", [({0: 1}, "a")])
    before = streamnb.to_bytes(model)
    X = sparse.csr_array(([1, value], [0, 2], [0, 1, 2]), (2, 3))
    X.indices[1] = column
    with pytest.raises(ValueError, match=cause):
        model.learn_many(X, list(labels))
    assert streamnb.to_bytes(model) == before
    if labels == "ab":
        with pytest.raises(ValueError, match=cause):
            model.predict_many(X)


@pytest.mark.parametrize("kind", WORD_KINDS)
def test_a_list_of_tokens_is_counted(kind):
    model = build(kind)
    model.learn_many(pd.Series(TEXTS).str.split(), LABELS)
    expected = taught(kind, zip(TEXTS, LABELS, strict=True)).predict_proba_one("now now lunch")
    assert model.predict_proba_one(["now", "lunch", "now"]) == pytest.approx(expected)
    with pytest.raises(TypeError, match="tokens holds str or tuples, not a int"):
        model.learn_many([[1, 0, 2]], ["spam"])


def test_the_prior_may_be_a_series():
    model = MultinomialNB(prior=pd.Series([1, 0, 0, 0]).value_counts(normalize=True))
    model.learn_many(["win", "lunch"], [1, 0])
    assert streamnb.from_bytes(streamnb.to_bytes(model)).p_class(1) == pytest.approx(0.25)


@pytest.mark.parametrize("model", [CategoricalNB(), MixedNB()])
def test_intervals_are_categories_and_are_saved(model, tmp_path):
    def banded(ages):
        return pd.DataFrame({"age": pd.cut(pd.Series(ages), [0, 18, 65, np.inf])})

    model.learn_many(banded([5, 30, 70, None]), ["child", "adult", "retired", "adult"])
    model.learn_one({"age": pd.Interval(0, 18)}, "child")
    streamnb.save(model, tmp_path / "model.snb")
    again = streamnb.load(tmp_path / "model.snb")
    assert again.n_features == 3
    assert again.predict_many(banded([7, 40])).tolist() == ["child", "adult"]
    assert again.top_features("child")[0][0] == ("age", "(0, 18]")
