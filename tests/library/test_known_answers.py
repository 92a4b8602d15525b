"""Textbook examples in exact fractions, and faults that users of other libraries have met."""

import math
from fractions import Fraction

import pandas as pd
import pytest

from streamnb import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    KernelNB,
    MixedNB,
    MultinomialNB,
    Tokenizer,
)

WORD_MODELS = [MultinomialNB, BernoulliNB, ComplementNB]

# Quinlan, "Induction of decision trees" (1986): outlook, temperature, humidity, wind, play.
TENNIS = """sunny hot high weak no, sunny hot high strong no, overcast hot high weak yes,
rain mild high weak yes, rain cool normal weak yes, rain cool normal strong no,
overcast cool normal strong yes, sunny mild high weak no, sunny cool normal weak yes,
rain mild normal weak yes, sunny mild normal strong yes, overcast mild high strong yes,
overcast hot normal weak yes, rain mild high strong no"""


def learned(model, *events):
    for x, y in events:
        model.learn_one(x, y)
    return model


def joint(model, x):
    return {y: math.exp(score) for y, score in model.joint_log_likelihood(x).items()}


def gaussian(a, b, model=GaussianNB):
    return learned(model(), *(({"x": x}, "a") for x in a), *(({"x": x}, "b") for x in b))


def test_reviews():
    model = learned(BernoulliNB(), ("w1 w3", "+"), ("w1 w2 w3", "-"), ("w1 w2", "-"))
    expected = {"+": Fraction(8, 81), "-": Fraction(1, 16)}
    assert joint(model, "w1 w3") == pytest.approx(expected, rel=1e-12)
    assert model.predict_proba_one("w1 w3")["+"] == pytest.approx(0.612440, abs=1e-6)
    model.alpha = 0
    assert model.predict_proba_one("w1 w3")["-"] < 1e-9


@pytest.mark.parametrize("model", [CategoricalNB, MixedNB])
def test_play_tennis(model):
    days = [day.split() for day in TENNIS.split(",")]
    model = learned(model(alpha=0), *((dict(enumerate(day[:4])), day[4]) for day in days))
    query = dict(enumerate(["sunny", "cool", "high", "strong"]))
    assert joint(model, query) == pytest.approx({"yes": 1 / 189, "no": 18 / 875}, rel=1e-9)
    assert model.predict_proba_one(query)["no"] == pytest.approx(0.795417, abs=1e-6)


def test_alpha_pulls_a_rare_feature_towards_a_half():
    model = learned(BernoulliNB(alpha=0), ({"f": 1}, "c"), *[({}, "c")] * 499)
    assert model.p_feature_given_class("f", "c") == pytest.approx(0.002)
    model.alpha = 1000
    assert model.p_feature_given_class("f", "c") == pytest.approx(0.4004)
    assert model.p_feature_given_class("unseen", "c") == pytest.approx(0.4)


@pytest.mark.parametrize("model", [*WORD_MODELS, CategoricalNB])
@pytest.mark.parametrize("alpha", [1e12, 1e100])
def test_a_huge_alpha_leaves_the_prior(model, alpha):
    model = model(alpha=alpha, prior="learned")
    learned(model, ({"a": 1}, "x"), *[({"a": 2, "b": 1}, "y")] * 3)
    assert model.predict_proba_one({"a": 1})["x"] == pytest.approx(0.25)


@pytest.mark.parametrize("model", WORD_MODELS)
def test_a_hundred_thousand_words_do_not_underflow(model):
    words = [f"w{i}" for i in range(100_000)]
    model = learned(model(), (" ".join(words[:60_000]), "x"), (" ".join(words[50_000:]), "y"))
    chances = model.predict_proba_one(" ".join(words)).values()
    assert all(map(math.isfinite, chances))
    assert sum(chances) == pytest.approx(1)


@pytest.mark.parametrize("model", [MultinomialNB, ComplementNB])
def test_unseen_words_are_no_evidence(model):
    model = learned(model(), ("win cash", "spam"), ("team lunch at noon", "ham"))
    assert model.predict_proba_one(" ".join(f"new{i}" for i in range(20)))["spam"] == 0.5


def test_unseen_words_can_be_smoothed_as_in_river():
    model = learned(MultinomialNB(unseen="smooth"), ("win cash", "s"), ("team lunch at noon", "h"))
    odds = Fraction(10, 8) ** 20
    query = " ".join(f"new{i}" for i in range(20))
    assert model.predict_proba_one(query)["s"] == pytest.approx(odds / (1 + odds))


@pytest.mark.parametrize("model", [*WORD_MODELS, CategoricalNB, GaussianNB, KernelNB, MixedNB])
def test_after_empty_events_a_prediction_is_the_prior(model):
    model = learned(model(prior="learned"), ({}, "x"), ({}, "y"), ({}, "y"))
    assert model.predict_proba_one({"word": 1}) == pytest.approx({"x": 1 / 3, "y": 2 / 3})


@pytest.mark.parametrize("model", WORD_MODELS)
def test_alpha_zero(model):
    model = learned(model(alpha=0), ({"a": 1}, "spam"), ({"b": 1}, "ham"))
    assert model.predict_proba_one({"a": 1})["spam"] == pytest.approx(1)
    assert model.predict_proba_one({"a": 1, "b": 1})["spam"] == pytest.approx(0.5)


@pytest.mark.parametrize("model", [*WORD_MODELS, GaussianNB])
def test_a_string_is_not_a_number(model):
    with pytest.raises(TypeError, match="'b' must be a number, not a str"):
        model().learn_one({"win": 1, "b": "3"}, "spam")


def test_only_bernoulli_takes_negative_values():
    for model in (MultinomialNB(), ComplementNB()):
        with pytest.raises(ValueError, match="'debt' is negative"):
            model.learn_one({"debt": -1}, "x")
    assert learned(BernoulliNB(), ({"debt": -1, "zero": 0}, "x")).n_features == 0


def test_gaps_in_a_frame():
    model = MultinomialNB()
    model.learn_many(pd.DataFrame([{"a": 1}, {"b": 1}]), pd.Series(["x", "y"]))
    assert model.predict_proba_one({"a": 1})["x"] == pytest.approx(2 / 3)


def test_a_weight_passes_through_a_pipeline():
    weighted, twice = Tokenizer() | MultinomialNB(), Tokenizer() | MultinomialNB()
    weighted.learn_one("win cash", "spam", w=2)
    learned(weighted, ("team lunch", "ham"))
    learned(twice, ("win cash", "spam"), ("win cash", "spam"), ("team lunch", "ham"))
    assert weighted.predict_proba_one("win") == twice.predict_proba_one("win")


def test_an_unseen_category():
    events = [({"v": 0}, "a"), ({"v": 0}, "a"), ({"v": 1}, "b")]
    assert learned(CategoricalNB(), *events).predict_proba_one({"v": 2})["a"] == pytest.approx(
        2 / 3
    )
    smoothed = learned(CategoricalNB(unseen="smooth"), *events)
    assert joint(smoothed, {"v": 2, "other": 5}) == pytest.approx({"a": 2 / 12, "b": 1 / 9})


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e9, 0), (1e-9, 0), (1, 1e9), (1e99, 0)])
def test_gaussian_units_do_not_matter(scale, shift):
    values = [x * scale + shift for x in (0, 2, 4, 6)]
    model = gaussian(values[:2], values[2:])
    assert model.predict_proba_one({"x": values[1]})["a"] == pytest.approx(0.982014, abs=1e-6)


def test_gaussian_features_do_not_disturb_each_other():
    rows = [(0, 0, "a"), (2, 2e6, "a"), (4, 0, "b"), (6, 2e6, "b")]
    model = learned(GaussianNB(), *(({"x": x, "big": big}, y) for x, big, y in rows))
    for big in (1e6, math.nan):
        assert model.predict_proba_one({"x": 2, "big": big})["a"] == pytest.approx(0.982014, 1e-6)


def test_gaussian_far_tail():
    chance = gaussian([0, 2], [4, 6]).predict_proba_one({"x": 20})["a"]
    assert chance == pytest.approx(2.9375e-30, rel=1e-4, abs=0)


@pytest.mark.parametrize("model", [GaussianNB, KernelNB])
def test_extreme_values_give_probabilities(model):
    model = gaussian([0, 1e-150], [2e-150, 3e-150], model)
    assert sum(model.predict_proba_one({"x": 1e100}).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("a", "b", "query", "expected"), [([0, 2], [5], 5, 0.999526), ([0, 0], [1, 1], 1, 0.997527)]
)
def test_gaussian_classes_without_variance(a, b, query, expected):
    assert gaussian(a, b).predict_proba_one({"x": query})["b"] == pytest.approx(expected, abs=1e-6)


def test_a_class_that_lacks_a_feature_uses_its_overall_mean_and_variance():
    model = learned(gaussian([0, 2], [4, 6]), ({}, "c"))
    assert model.p_feature_given_class("x", 3, "c") == pytest.approx(1 / math.sqrt(math.tau * 5))


def test_unlearning_a_huge_count_leaves_the_rest_exact():
    model = learned(MultinomialNB(), ("a b", "x"), ("b c", "y"))
    before = model.predict_proba_one("a")
    model.learn_one({"flood": 1e40}, "x")
    model.unlearn_one({"flood": 1e40}, "x")
    assert model.predict_proba_one("a") == before


def test_mixed_is_the_product_of_its_parts():
    rows = [(1.0, "red", "win cash", "x"), (2.5, "red", "cash", "x"), (7.0, "blue", "lunch", "y")]
    mixed, parts = MixedNB({"note": "text"}), (GaussianNB(), CategoricalNB(), MultinomialNB())
    for size, colour, note, y in rows:
        mixed.learn_one({"size": size, "colour": colour, "note": note}, y)
        for part, x in zip(parts, ({"size": size}, {"colour": colour}, note), strict=True):
            part.learn_one(x, y)
    queries = ({"size": 3}, {"colour": "blue"}, "win lunch")
    for y, prior in [("x", 2 / 3), ("y", 1 / 3)]:
        product = math.prod(joint(p, x)[y] / prior for p, x in zip(parts, queries, strict=True))
        whole = joint(mixed, {"size": 3, "colour": "blue", "note": "win lunch"})
        assert whole[y] == pytest.approx(prior * product)
