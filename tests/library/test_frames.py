"""The `*_many` methods equal the loop over rows, for every model and kind of frame."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamnb import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB, Tokenizer
from tests.library.streams import KINDS, assert_alike, build, stream, taught

FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda xs: pd.DataFrame(xs).convert_dtypes(),
    "objects": lambda xs: pd.DataFrame(xs).astype(object),
    "polars": lambda xs: pl.DataFrame(xs, infer_schema_length=None, strict=False),
}


def assert_predicts_as_the_loop(model, frame, xs):
    expected = [[*model.predict_proba_one(x).values()] for x in xs]
    assert model.predict_proba_many(frame).to_numpy() == pytest.approx(np.array(expected), abs=1e-9)
    joint = [[*model.joint_log_likelihood(x).values()] for x in xs]
    assert model.joint_log_likelihood_many(frame).to_numpy() == pytest.approx(np.array(joint))
    assert model.predict_many(frame).to_list() == [model.predict_one(x) for x in xs]


@pytest.mark.parametrize("params", [{}, {"min_count": 4}, {"half_life": 50}, {"max_features": 12}])
@pytest.mark.parametrize("backend", FRAMES)
@pytest.mark.parametrize("kind", KINDS)
def test_batch_equals_loop(kind, backend, params):
    events = stream(kind, 150, 1)
    weights = [1 + i % 3 / 2 for i in range(150)]
    model, looped = build(kind, **params), build(kind, **params)
    for part in (slice(0, 30), slice(30, 150)):
        xs, ys = zip(*events[part], strict=True)
        frame = FRAMES[backend](list(xs))
        model.learn_many(frame, pd.Series(ys), weights[part])
        for x, y, w in zip(xs, ys, weights[part], strict=True):
            looped.learn_one({name: x[name] for name in frame.columns if name in x}, y, w)
    assert (set(model.classes_), model.n_learned) == (set(looped.classes_), 150)
    assert_alike(model, looped, kind)
    assert_predicts_as_the_loop(model, frame, xs)


@pytest.mark.parametrize("fill", [0.0, np.nan])
@pytest.mark.parametrize("kind", KINDS)
def test_sparse_frames(kind, fill):
    rng = np.random.default_rng(2)
    matrix = np.where(rng.random((2500, 4)) < 0.6, rng.integers(1, 5, (2500, 4)), fill)
    frame = pd.DataFrame(matrix, columns=[("a", "b"), "c", 7, "d"], index=rng.permutation(2500))
    xs, ys = frame.to_dict("records"), rng.integers(0, 3, 2500)
    sparse = frame.astype(pd.SparseDtype(float, fill))
    model, looped = build(kind), taught(kind, zip(xs, ys.tolist(), strict=True))
    model.learn_many(sparse, ys)
    for x in xs[:50]:
        assert model.predict_proba_one(x) == pytest.approx(looped.predict_proba_one(x), abs=1e-9)
    assert_predicts_as_the_loop(model, sparse, xs)
    assert model.predict_many(sparse).index.equals(frame.index)


@pytest.mark.parametrize("series", [pd.Series, pl.Series, list, np.array])
@pytest.mark.parametrize("labels", [[False, True], [3, 7], ["x", "y"], [0.5, 2.0]])
def test_labels_keep_their_type(series, labels):
    frame = pd.DataFrame([{"a": 1}, {"b": 1}])
    model = MultinomialNB()
    model.learn_many(frame, series(labels))
    for found in (model.classes_, model.predict_many(frame).tolist()):
        assert [(type(y), y) for y in found] == [(type(y), y) for y in labels]
    assert model.predict_proba_many(frame).columns.tolist() == labels


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_of_texts(series):
    texts, labels = ["win cash", None, "team lunch"], ["spam", "ham", "ham"]
    model, piped = MultinomialNB(), Tokenizer() | MultinomialNB()
    for each in (model, piped):
        each.learn_many(series(texts), series(labels))
        assert each.predict_many(series(["Cash cash!", "lunch"])).to_list() == ["spam", "ham"]
    assert model.predict_proba_one("win") == pytest.approx(piped.predict_proba_one("win"))


def test_lists_and_arrays_give_lists_and_arrays():
    model = GaussianNB()
    model.learn_many(np.array([[0.0], [2], [4], [6]]), list("aabb"))
    assert model.predict_many(np.array([[1.0], [5]])).tolist() == ["a", "b"]
    assert model.predict_many([{0: 1}]) == ["a"]
    assert model.predict_proba_many([{0: 2}]) == [model.predict_proba_one({0: 2})]


@pytest.mark.parametrize("backend", [pd.DataFrame, pl.DataFrame])
def test_before_learning_and_without_rows(backend):
    model, frame = GaussianNB(), backend({"x": [1.0, 2.0]})
    assert model.predict_many(frame).to_list() == [None, None]
    assert len(model.predict_proba_many(frame).columns) == 0
    model.learn_many(frame[:0], [])
    model.learn_many(frame, ["a", "b"])
    assert model.predict_proba_many(frame[:0]).shape == (0, 2)
    assert len(model.predict_many(frame[:0])) == 0


@pytest.mark.parametrize(
    ("model", "column", "labels", "named"),
    [
        (MultinomialNB(), [1, -1], "ab", "'bad'"),
        (BernoulliNB(), [1, np.inf], "ab", "'bad'"),
        (GaussianNB(), [1, "x"], "ab", "'bad'"),
        (GaussianNB(transform="log"), [1, 0], "ab", "'bad'"),
        (CategoricalNB(), ["x", ["y"]], "ab", "'bad'"),
        (MixedNB(), pd.to_datetime(["2020-01-01", "2020-01-02"]), "ab", "'bad'"),
        (GaussianNB(), [1, 2], ["a", None], "label"),
        (GaussianNB(), [1, 2], [1, np.nan], "label"),
        (GaussianNB(), [1, 2], "abc", "2 events but 3 labels"),
    ],
)
def test_one_bad_cell_refuses_the_frame(model, column, labels, named):
    model.learn_one({"good": 1}, "a")
    before = pickle.dumps(model)
    with pytest.raises((TypeError, ValueError), match=named):
        model.learn_many(pd.DataFrame({"good": [1, 2], "bad": column}), pd.Series(list(labels)))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("extreme", [0, 2**52 - 1, 2**52, 2**53 + 1, 2**63 - 1, -1, -(2**63)])
def test_integers_of_any_size_are_read_as_their_floats(extreme):
    X, y = np.array([[1], [extreme], [5], [2], [9], [4]]), list("ababab")
    integers, floats = GaussianNB(), GaussianNB()
    integers.learn_many(X, y)
    floats.learn_many(X.astype(float), y)
    expected = floats.joint_log_likelihood_many(X.astype(float))
    np.testing.assert_array_equal(integers.joint_log_likelihood_many(X), expected)


def test_repeated_column_names_are_refused():
    with pytest.raises(ValueError, match="two columns are named 'a'"):
        GaussianNB().learn_many(pd.DataFrame([[1, 2]], columns=["a", "a"]), ["x"])


def test_a_negative_threshold_sees_the_zeros_of_a_sparse_frame():
    frame = pd.DataFrame({"a": [0, -2, 0]}).astype(pd.SparseDtype(int, 0))
    model = BernoulliNB(true_threshold=-1)
    model.learn_many(frame, ["x", "x", "x"])
    assert model.p_feature_given_class("a", "x") == pytest.approx(3 / 5)


@pytest.mark.parametrize("dtype", [float, int, bool])
@pytest.mark.parametrize("fading", [None, 50])  # by the column, and by the row
@pytest.mark.parametrize("kind", KINDS)
def test_masked_values_are_missing(kind, fading, dtype):
    rng = np.random.default_rng(1)
    X = np.ma.array(rng.integers(0, 4, (40, 3)).astype(dtype), mask=rng.random((40, 3)) < 0.3)
    ys, events = [0, 1] * 20, [dict(enumerate(row)) for row in X.tolist()]
    model, by_rows = build(kind, half_life=fading), build(kind, half_life=fading)
    model.learn_many(X, np.ma.array(ys))
    by_rows.learn_many(events, ys)
    expected = by_rows.score_many(events)
    assert model.predict_proba_many(X) == pytest.approx(expected)
    assert model.score_many([dict(enumerate(row)) for row in X]) == pytest.approx(expected)


def test_a_masked_label_or_weight_is_refused_and_a_masked_text_is_empty():
    model, X, gap = MultinomialNB(), np.ones((2, 2)), np.ma.array([1, 2], mask=[False, True])
    with pytest.raises(ValueError, match="label is missing"):
        model.learn_many(X, gap)
    with pytest.raises(TypeError, match="weight must be a number"):
        model.learn_many(X, [1, 2], gap)
    model.learn_many(np.ma.array(["win", "hidden"], mask=gap.mask), [1, 2])
    assert (model.n_learned, model.n_features) == (2, 1)


@pytest.mark.parametrize(("size", "width", "n_classes"), [(521, 37, 3), (1100, 6, 11)])
@pytest.mark.parametrize("kind", KINDS)
def test_frames_of_several_blocks_and_many_types(kind, size, width, n_classes):
    rng = np.random.default_rng(3)
    types = ["f8", "i8", "f4", "i4", "i2", "i1", "u1", "?", "u2", "f2", "u8"]
    frame = pd.DataFrame({j: rng.integers(0, 5, size).astype(types[j % 11]) for j in range(width)})
    frame.loc[: size - 30, 0] = np.nan
    frame.insert(1, "empty", np.nan)
    frame.insert(2, "zeros", 0)
    ys, weights = rng.integers(0, n_classes, size).tolist(), rng.uniform(0.5, 2, size)
    xs = frame.to_dict("records")
    model, looped = build(kind, min_count=20), build(kind, min_count=20)
    model.learn_many(frame, ys, weights)
    looped.learn_many(xs, ys, weights)
    assert model.n_features == looped.n_features
    order = [looped.classes_.index(y) for y in model.classes_]
    expected = pytest.approx(looped.score_many(xs[-40:])[:, order], abs=1e-9)
    assert model.score_many(frame)[-40:] == expected
    assert model.score_many(frame[::-1])[39::-1] == expected
    assert model.predict_many(frame).tolist()[-40:] == model.predict_many(xs[-40:])


@pytest.mark.parametrize("bad", [-1, np.inf])
def test_a_bad_cell_in_the_last_block_refuses_the_frame(bad):
    model, X = MultinomialNB(), np.ones((1200, 40))
    model.learn_many(X, [0, 1] * 600)
    before = pickle.dumps(model)
    X[-1, 38] = bad
    for call in (lambda: model.learn_many(X, [0, 1] * 600), lambda: model.predict_many(X)):
        with pytest.raises(ValueError, match="38"):
            call()
    assert pickle.dumps(model) == before


def test_gaussian_frames_keep_their_digits_at_a_large_offset():
    rng = np.random.default_rng(4)
    ys = rng.integers(0, 5, 2000)
    X = np.round(rng.normal(ys[:, None], 1, (2000, 9)) * 64) / 64  # exact at either offset
    near, far = GaussianNB(), GaussianNB()
    near.learn_many(X, ys)
    far.learn_many(X + 1e9, ys)
    assert far.score_many(X + 1e9) == pytest.approx(near.score_many(X), abs=1e-5)


@pytest.mark.parametrize("n_classes", [3, 4, 12])
def test_a_gaussian_score_does_not_depend_on_the_scores_before_it(n_classes):
    """The search for each feature's median variance starts from the last one found."""
    rng = np.random.default_rng(5)
    model = GaussianNB()
    for row in rng.integers(0, 4, (150, 300 if n_classes == 3 else 5)).tolist():
        x = dict(enumerate(row))
        assert model.joint_log_likelihood(x) == copy.copy(model).joint_log_likelihood(x)
        model.learn_one(x, int(rng.integers(n_classes)))
