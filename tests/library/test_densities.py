"""Transforms, the normality test and kernel densities, against SciPy."""

import pickle

import numpy as np
import pytest
from river import datasets
from scipy import stats

from streamnb import GaussianNB, KernelNB

RNG = np.random.default_rng(0)
SAMPLES = {
    "normal": (RNG.normal(1e6, 3, 3000), "keep"),
    "lognormal": (RNG.lognormal(0, 1, 3000), "transform"),
    "two peaks": (RNG.normal(RNG.choice([-4, 4], 3000), 1), "kernel"),
    "two unequal peaks": (RNG.normal(RNG.choice([0, 0, 0, 0, 12], 3000), 1), "kernel"),
    "heavy tails": (RNG.standard_t(4, 3000), "kernel"),
}


def fitted(model, values):
    for value in values:
        model.learn_one({"x": value}, "c")
    return model


@pytest.mark.parametrize("name", SAMPLES)
def test_normality(name):
    values, suggestion = SAMPLES[name]
    model = fitted(GaussianNB(), [*values[:1000], 17.0 + values[0]])
    model.unlearn_one({"x": 17.0 + values[0]}, "c")
    model.merge(fitted(GaussianNB(), values[1000:]))
    (found,) = model.normality()
    assert (found.label, found.feature, found.n, found.suggestion) == ("c", "x", 3000, suggestion)
    shape = (values.mean(), values.var(), stats.skew(values), stats.kurtosis(values))
    assert (found.mean, found.variance, found.skewness, found.kurtosis) == pytest.approx(shape)
    assert (found.statistic, found.p_value) == pytest.approx(tuple(stats.jarque_bera(values)))


def test_a_constant_has_no_shape():
    (found,) = fitted(GaussianNB(), [3, 3]).normality()
    assert np.isnan([found.skewness, found.p_value]).all()
    assert found.suggestion == "keep"


@pytest.mark.parametrize(
    ("transform", "lmbda"),
    [
        ("log", 0),
        *(("box-cox", p) for p in (0, 0.5, -1)),
        *(("yeo-johnson", p) for p in (0, 0.7, 2)),
    ],
)
def test_a_transform_equals_transforming_first(transform, lmbda):
    values = np.random.default_rng(1).lognormal(0, 1, 200) - (transform == "yeo-johnson")
    reshaped = (stats.yeojohnson if transform == "yeo-johnson" else stats.boxcox)(values, lmbda)
    model, reference = GaussianNB(transform=transform, lmbda=lmbda), GaussianNB()
    labels = (np.arange(200) % 3 == 0) | (values > 2)
    scores = model.score_then_learn(values[:, None], labels)
    assert scores == pytest.approx(reference.score_then_learn(reshaped[:, None], labels), abs=1e-9)


def test_values_outside_a_transform_are_refused():
    with pytest.raises(ValueError, match="'x' must be positive"):
        GaussianNB(transform="log").learn_one({"x": 0}, "c")
    with pytest.raises(ValueError, match="'x' is over 1e100"):
        GaussianNB(transform="box-cox", lmbda=50).learn_one({"x": 1e9}, "c")
    with pytest.raises(ValueError, match="differ in transform"):
        GaussianNB(transform="log").merge(GaussianNB())


@pytest.mark.parametrize(("size", "tolerance"), [(60, 1e-9), (3000, 0.05)])
def test_the_kernel_density_is_scipys(size, tolerance):
    values = SAMPLES["two peaks"][0][:size]
    model = fitted(KernelNB(), values)
    exact = stats.gaussian_kde(values, size**-0.2 * values.std() / values.std(ddof=1))
    for x in np.linspace(-6, 6, 25):
        assert model.p_feature_given_class("x", x, "c") == pytest.approx(exact(x)[0], tolerance)


def test_a_full_sketch_is_bounded_and_still_ignores_order_and_merging():
    values = SAMPLES["heavy tails"][0]
    whole, backwards = fitted(KernelNB(), values), fitted(KernelNB(), values[::-1])
    merged = fitted(KernelNB(), values[:30])
    size = len(pickle.dumps(merged))
    merged.merge(fitted(KernelNB(), values[30:]))
    assert len(pickle.dumps(merged)) <= size + 8
    for x in (-3, 0, 0.4, 9):
        densities = [m.p_feature_given_class("x", x, "c") for m in (backwards, merged)]
        assert densities == pytest.approx([whole.p_feature_given_class("x", x, "c")] * 2)


def test_a_fading_sketch_follows_a_change_of_scale():
    rng = np.random.default_rng(2)
    model = fitted(KernelNB(half_life=100), [*rng.normal(0, 1e3, 500), *rng.normal(7, 1, 6000)])
    assert model.p_feature_given_class("x", 7, "c") == pytest.approx(stats.norm.pdf(0), 0.2)


@pytest.mark.parametrize(
    ("data", "least"), [(datasets.Bananas, 0.7), (datasets.ImageSegments, 0.81)]
)
def test_kernel_accuracy(data, least):
    xs, ys = zip(*data(), strict=True)
    model = KernelNB()
    best = model.score_then_learn(xs, ys).argmax(axis=1)
    assert np.mean(np.array(model.classes_)[best] == np.array(ys)) >= least


def test_a_window_can_slide_for_long():
    values = np.random.default_rng(3).normal(1e9, 1, 50_000).tolist()
    model = fitted(GaussianNB(), values[:20])
    for old, new in zip(values, values[20:], strict=False):
        model.learn_one({"x": new}, "c")
        model.unlearn_one({"x": old}, "c")
    assert model.normality()[0].variance == pytest.approx(np.var(values[-20:]), rel=1e-2)


@pytest.mark.parametrize("order", [sorted, list])
def test_unlearning_down_to_a_constant_leaves_no_variance(order):
    values = order(np.random.default_rng(4).normal(50, 7, 5000).tolist())
    model = fitted(GaussianNB(), [0.3, *values, 0.3])
    for value in values:
        model.unlearn_one({"x": value}, "c")
    assert model.normality()[0].variance == 0
    assert fitted(model, [0.3]).normality()[0].variance == 0
